import type { RefObject, TargetedKeyboardEvent, TextareaHTMLAttributes, VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { myKey } from '../relay/account.ts';
import { refresh } from '../relay/queries.ts';
import { type Member, members, presenceOf } from '../relay/workspace.ts';
import { AgentTag, Avatar } from '../ui/avatar.tsx';
import { isComposing, useChoices } from '../ui/choices.tsx';
import { matches } from '../ui/member-picker.tsx';

const SHOWN = 7;
const BEING_TYPED = /(?<![\w@./+-])@([\p{L}\d._-]*)$/u;

interface Props extends Pick<TextareaHTMLAttributes<HTMLTextAreaElement>, 'placeholder' | 'onPaste' | 'aria-label'> {
  box: RefObject<HTMLTextAreaElement | null>;
  text: string;
  onText(text: string): void;
  onEnter(): void;
  onKey?(event: KeyboardEvent): void;
}

function candidatesFor(typed: string): Member[] {
  const rank = ({ name, pubkey }: Member): number =>
    4 * Number(name === typed) + 2 * Number(name.startsWith(typed)) + Number(presenceOf(pubkey) === 'online');
  return (members.value.data ?? [])
    .filter((member) => member.pubkey !== myKey && matches(member, typed))
    .sort((one, other) => rank(other) - rank(one))
    .slice(0, SHOWN);
}

/** A text box that completes `@handle`, and in which Enter is for sending. */
export function MentionBox({ box, text, onText, onEnter, onKey, ...rest }: Props): VNode {
  const [typed, setTyped] = useState<string>();
  const caret = useRef<number | undefined>(undefined);
  useLayoutEffect(() => {
    if (caret.current !== undefined) box.current?.setSelectionRange(caret.current, caret.current);
    caret.current = undefined;
  });
  function look({ value, selectionStart }: HTMLTextAreaElement): void {
    const found = BEING_TYPED.exec(value.slice(Math.max(0, selectionStart - 60), selectionStart))?.[1]?.toLowerCase();
    if (found === '' && typed === undefined) void refresh('list_members', 'list_agents');
    setTyped(found);
  }
  function complete({ name }: Member): void {
    const end = box.current?.selectionStart ?? 0;
    const before = text.slice(0, end).replace(BEING_TYPED, `@${name} `);
    caret.current = before.length;
    onText(before + text.slice(end).replace(/^ /, ''));
    setTyped(undefined);
  }
  const choices = useChoices(
    'People and agents',
    (typed === undefined ? [] : candidatesFor(typed)).map((member) => ({
      key: member.pubkey,
      choose: () => complete(member),
      content: (
        <>
          <Avatar pubkey={member.pubkey} isSmall showsPresence /> {member.name}{' '}
          <small class="clipped">{member.display_name}</small> <AgentTag pubkey={member.pubkey} />{' '}
          <small class="end">{presenceOf(member.pubkey)}</small>
        </>
      ),
    })),
  );
  function onKeyDown(event: TargetedKeyboardEvent<HTMLTextAreaElement>): void {
    if (isComposing(event)) return;
    // A handle that is typed out needs no completing.
    const isTypedOut = members.value.data?.some(({ name }) => name === typed);
    if (choices.onKey(event, isTypedOut ? ['Tab'] : ['Enter', 'Tab'])) return;
    if (event.key === 'Escape' && choices.list) event.stopPropagation();
    else onKey?.(event);
    if (['Escape', 'Enter', 'ArrowLeft', 'ArrowRight', 'Home', 'End'].includes(event.key)) setTyped(undefined);
    if (event.key !== 'Enter' || event.shiftKey) return;
    event.preventDefault();
    onEnter();
  }
  return (
    <div class="mention-box">
      {choices.list}
      <textarea
        ref={box}
        rows={1}
        dir="auto"
        enterkeyhint="send"
        value={text}
        onInput={({ currentTarget }) => {
          onText(currentTarget.value);
          look(currentTarget);
        }}
        onKeyDown={onKeyDown}
        onClick={({ currentTarget }) => look(currentTarget)}
        onBlur={() => setTyped(undefined)}
        {...choices.box}
        {...rest}
      />
    </div>
  );
}
