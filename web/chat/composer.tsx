import { useSignal } from '@preact/signals';
import { ArrowUp, Paperclip, X } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import { uploadFile } from '../../client/files.ts';
import { checkContent } from '../../operations/posting.ts';
import { mentionedHandles } from '../../protocol/identity.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { attempt, orThrow, Refused, session } from '../relay/calls.ts';
import { channelOf, nameOf } from '../relay/workspace.ts';
import { Button } from '../ui/button.tsx';
import { hasPreview, Picture } from './attachments.tsx';
import type { ChannelLink } from './channel-link.ts';
import { type Draft, loadDraft, offers, saveDraft } from './drafts.ts';
import { MentionBox } from './mention-box.tsx';
import { send } from './outbox.ts';

const TYPING_EVERY_MS = 4000;

interface Props {
  link: ChannelLink;
  threadId?: string;
  placeholder: string;
  /** The agent that is asked, unless the text mentions someone or the person says otherwise. */
  partner?: string;
  onSent?(): void;
  /** For the up arrow in an empty box. */
  onEditLast?(): void;
}

function Typing({ link }: { link: ChannelLink }): VNode {
  const names = link.typing.value.map((pubkey) => nameOf(pubkey));
  const who = names.length > 2 ? 'Several people' : names.join(' and ');
  return <small class="typing">{who && `${who} ${names.length > 1 ? 'are' : 'is'} typing…`}</small>;
}

export function Composer({ link, threadId, placeholder, partner, onSent, onEditLast }: Props): VNode {
  const { channelId } = link;
  const place = threadId ?? channelId;
  const draft = useSignal(loadDraft(place));
  const uploading = useSignal<File[]>([]);
  const problem = useSignal('');
  const isBroadcast = useSignal(false);
  const wantsPartner = useSignal(true);
  const offered = mentionedHandles(draft.value.text).length === 0 ? partner : undefined;
  /** Enter was pressed while files were on their way. */
  const isDue = useRef(false);
  const typedAt = useRef(0);
  const [box, picker, element] = [
    useRef<HTMLTextAreaElement>(null),
    useRef<HTMLInputElement>(null),
    useRef<HTMLDivElement>(null),
  ];

  function change(part: Partial<Draft>): void {
    draft.value = { ...draft.value, ...part };
    saveDraft(place, draft.value);
  }

  function onText(text: string): void {
    change({ text });
    [problem.value, isDue.current] = ['', false];
    if (!text || Date.now() - typedAt.current < TYPING_EVERY_MS) return;
    typedAt.current = Date.now();
    void attempt('send_typing', { channel_id: channelId }, { patienceMs: 0 });
  }

  function submit(): void {
    const { text, files } = draft.value;
    isDue.current = uploading.value.length > 0;
    if (isDue.current || (!text.trim() && files.length === 0)) return;
    const refusal = checkContent(text);
    problem.value = refusal ? new Refused(refusal).message : '';
    if (refusal) return;
    // Writing in a channel joins it, so that it counts what is unread.
    if (channelOf(channelId)?.role === null) void attempt('join_channel', { channel_id: channelId });
    send({
      channelId,
      threadId,
      text: text.trimEnd(),
      files,
      mentions: offered && wantsPartner.value ? [offered] : [],
      isBroadcast: isBroadcast.value,
    });
    change({ text: '', files: [] });
    [typedAt.current, isBroadcast.value] = [0, false];
    onSent?.();
  }

  async function attach(file: File): Promise<void> {
    try {
      if (draft.value.files.length + uploading.value.length >= LIMITS.filesPerMessage)
        throw new Error(`A message carries at most ${LIMITS.filesPerMessage} files.`);
      uploading.value = [...uploading.value, file];
      const stored = orThrow(await uploadFile(orThrow(await session.ready()), file, file.name));
      // The person may have left and come back to a new composer meanwhile.
      draft.value = loadDraft(place);
      change({ files: [...draft.value.files.filter(({ sha256 }) => sha256 !== stored.sha256), stored] });
      if (!element.current) offers.value++;
    } catch (error) {
      problem.value = `${file.name}: ${(error as Error).message}`;
      isDue.current = false;
    }
    uploading.value = uploading.value.filter((each) => each !== file);
    if (isDue.current) submit();
  }

  function take(event: Event, files: FileList | null | undefined): void {
    if (!files?.length) return;
    event.preventDefault();
    for (const file of files) void attach(file);
    box.current?.focus();
  }

  useLayoutEffect(() => {
    draft.value = loadDraft(place);
    // On a phone it would raise the keyboard over what there is to read.
    if (matchMedia('(hover: hover)').matches) box.current?.focus({ preventScroll: true });
  }, [offers.value]);

  useEffect(() => {
    const [pane, stop] = [element.current?.closest<HTMLElement>('.pane'), new AbortController()];
    const options = { signal: stop.signal };
    pane?.addEventListener(
      'dragover',
      (event) => event.dataTransfer?.types.includes('Files') && event.preventDefault(),
      options,
    );
    pane?.addEventListener('drop', (event) => take(event, event.dataTransfer?.files), options);
    return () => stop.abort();
  }, []);

  const { text, files } = draft.value;
  return (
    <div class="composer" ref={element}>
      {problem.value && (
        <p class="problem" role="alert">
          {problem.value}
        </p>
      )}
      <div class="composer-box">
        {files.length + uploading.value.length > 0 && (
          <ul class="staged" aria-label="Files to send">
            {files.map((file) => (
              <li key={file.sha256}>
                {hasPreview(file) && <Picture file={file} />}
                <span class="clipped">{file.name}</span>
                <Button
                  label={`Remove ${file.name}`}
                  icon={X}
                  onClick={() => change({ files: files.filter((each) => each !== file) })}
                />
              </li>
            ))}
            {uploading.value.map((file) => (
              <li key={file}>
                <small>Uploading {file.name}…</small>
              </li>
            ))}
          </ul>
        )}
        <div class="composer-line">
          <Button label="Attach files" icon={Paperclip} onClick={() => picker.current?.click()} />
          <input
            ref={picker}
            type="file"
            multiple
            hidden
            onChange={(event) => {
              take(event, event.currentTarget.files);
              event.currentTarget.value = '';
            }}
          />
          <MentionBox
            box={box}
            aria-label={threadId ? 'Reply…' : 'Message…'}
            placeholder={placeholder}
            text={text}
            onText={onText}
            onEnter={submit}
            onKey={({ key }) => key === 'ArrowUp' && !text && onEditLast?.()}
            // Text that is copied from an office program comes with a picture of itself.
            onPaste={(event) =>
              event.clipboardData?.types.includes('text/rtf') || take(event, event.clipboardData?.files)
            }
          />
          <Button
            label="Send"
            look={text.trim() || files.length > 0 ? 'primary' : 'quiet'}
            icon={ArrowUp}
            onClick={submit}
          />
        </div>
      </div>
      <div class="composer-foot">
        {offered && (
          <label class="check">
            <input
              type="checkbox"
              checked={wantsPartner.value}
              onChange={({ currentTarget }) => (wantsPartner.value = currentTarget.checked)}
            />
            <small class="clipped">Ask {nameOf(offered)}</small>
          </label>
        )}
        {threadId ? (
          <label class="check">
            <input
              type="checkbox"
              checked={isBroadcast.value}
              onChange={({ currentTarget }) => (isBroadcast.value = currentTarget.checked)}
            />
            <small>Also in the channel</small>
          </label>
        ) : (
          <Typing link={link} />
        )}
      </div>
    </div>
  );
}
