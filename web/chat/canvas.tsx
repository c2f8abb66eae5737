import { FileText, Pencil } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { CanvasView, ChannelView } from '../../protocol/views.ts';
import { mine } from '../relay/account.ts';
import { change, useRead } from '../relay/queries.ts';
import { load, save } from '../relay/stored.ts';
import { nameOf } from '../relay/workspace.ts';
import { Button } from '../ui/button.tsx';
import { Field, Form } from '../ui/form.tsx';
import { Empty, Loaded } from '../ui/states.tsx';
import { Time } from '../ui/time.tsx';
import { Markdown } from './markdown.tsx';

interface Edit {
  text: string;
  /** The revision that it was made from. */
  base: number;
}

function Sheet({ channel, canvas }: { channel: ChannelView; canvas: CanvasView }): VNode {
  const name = mine(`canvas:${channel.id}`);
  const [edit, setEdit] = useState(() => load<Edit>(name));
  const { content, revision, author, updated_at } = canvas;
  function keep(next: Edit | undefined): void {
    save(name, next);
    setEdit(next);
  }
  const begin = channel.archived_at === null && (
    <Button icon={Pencil} onClick={() => keep({ text: content ?? '', base: revision })}>
      {content ? 'Edit' : 'Start writing'}
    </Button>
  );
  if (edit) {
    const isOvertaken = edit.base !== revision && edit.text !== content;
    const store = (): Promise<void> =>
      change('set_canvas', { channel_id: channel.id, content: edit.text, base_revision: revision }).then(() =>
        keep(undefined),
      );
    return (
      <Form
        submit={isOvertaken ? 'Replace their version' : 'Save'}
        isDangerous={isOvertaken}
        onSubmit={store}
        beside={<Button onClick={() => keep(undefined)}>Discard my changes</Button>}
      >
        <Field
          label="Canvas"
          rows={18}
          class="mono"
          autofocus
          defaultValue={edit.text}
          onValue={(text) => keep({ ...edit, text })}
          hint="Markdown"
        />
        {isOvertaken && (
          <div class="decision" role="alert">
            <strong>{nameOf(author ?? '')} has changed the canvas meanwhile. It now reads:</strong>
            <Markdown text={content ?? ''} />
          </div>
        )}
      </Form>
    );
  }
  if (!content)
    return (
      <Empty icon={FileText} title="The canvas is blank">
        <p>One shared document for this channel, which agents can read and write too.</p>
        {begin}
      </Empty>
    );
  return (
    <>
      <div class="section-head">
        <small>
          Edited by {nameOf(author ?? '')}, <Time at={updated_at ?? 0} />
        </small>
        {begin}
      </div>
      <div class="sheet">
        <Markdown text={content} />
      </div>
    </>
  );
}

export function Canvas({ channel }: { channel: ChannelView }): VNode {
  return (
    <Loaded from={useRead('get_canvas', { channel_id: channel.id })}>
      {(canvas) => <Sheet channel={channel} canvas={canvas} />}
    </Loaded>
  );
}
