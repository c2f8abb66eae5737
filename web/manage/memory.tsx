import { Brain, Pencil, Plus, Trash } from 'lucide-preact';
import type { VNode } from 'preact';
import type { MemoryFile } from '../../protocol/hosting.ts';
import { call } from '../relay/calls.ts';
import { change, useRead } from '../relay/queries.ts';
import { placeOf } from '../relay/workspace.ts';
import { Button } from '../ui/button.tsx';
import { closeDialog, confirmFirst, openDialog } from '../ui/dialog.tsx';
import { Field, Form } from '../ui/form.tsx';
import { Section } from '../ui/page.tsx';
import { Row } from '../ui/row.tsx';
import { Empty, List, only } from '../ui/states.tsx';

export function Memory({ agent }: { agent: string }): VNode {
  const files = only(useRead('list_agent_memory', { agent }), (memory) => memory.files);
  const placeOfFile = ({ path, channel_id }: MemoryFile) => ({ agent, path, channel_id: channel_id ?? undefined });
  async function edit(file?: MemoryFile): Promise<void> {
    const { content } = file ? await call('read_agent_memory', placeOfFile(file)) : { content: '' };
    openDialog(
      file?.path ?? 'New file',
      <Form
        submit="Save"
        onSubmit={({ text }) =>
          change('write_agent_memory', {
            ...(file ? placeOfFile(file) : { agent, path: text('path') }),
            content: text('content'),
          }).then(closeDialog)
        }
      >
        {!file && <Field label="Path" name="path" required placeholder="team.md" />}
        <Field
          label="Text"
          name="content"
          rows={12}
          class="mono"
          defaultValue={content}
          hint="The agent always sees the first line."
        />
      </Form>,
    );
  }
  const remove = (file: MemoryFile): void =>
    confirmFirst(`Delete ${file.path}?`, 'The agent forgets it for good.', 'Delete', () =>
      change('delete_agent_memory', placeOfFile(file)),
    );
  const empty = (
    <Empty icon={Brain} title="It remembers nothing yet">
      <p>The built-in agent keeps what it learns here. Ask it to remember something, or add a file.</p>
    </Empty>
  );
  return (
    <Section
      title="Files"
      actions={
        <Button icon={Plus} onClick={() => edit()}>
          Add a file
        </Button>
      }
    >
      <List from={files} empty={empty}>
        {(file) => (
          <Row
            key={`${file.channel_id} ${file.path}`}
            title={file.path}
            detail={`${file.channel_id ? `Only in ${placeOf(file.channel_id)} · ` : ''}${file.first_line}`}
          >
            <Button label={`Edit ${file.path}`} icon={Pencil} onClick={() => edit(file)} />
            <Button label={`Delete ${file.path}`} icon={Trash} onClick={() => remove(file)} />
          </Row>
        )}
      </List>
    </Section>
  );
}
