import type { TargetedKeyboardEvent, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { type Member, members, nameOf } from '../relay/workspace.ts';
import { AgentTag, Avatar } from './avatar.tsx';
import { Check, Field } from './form.tsx';

export const matches = ({ name, display_name }: Member, typed: string): boolean =>
  `${name} ${display_name ?? ''}`.toLowerCase().includes(typed.trim().toLowerCase());

/** Before Enter submits the form. */
function takeOnlyMatch({ key, currentTarget }: TargetedKeyboardEvent<HTMLInputElement>): void {
  const [only, ...more] =
    currentTarget.form?.querySelectorAll<HTMLInputElement>('.picker > :not([hidden]) input') ?? [];
  if (key === 'Enter' && currentTarget.value && only && more.length === 0) only.checked = true;
}

/** In a form, it gives the chosen keys as `pubkeys`. */
export function MemberPicker({ except, chosen = [] }: { except: string[]; chosen?: string[] }): VNode {
  const [typed, setTyped] = useState('');
  const offered = (members.value.data ?? []).filter(({ pubkey }) => !except.includes(pubkey));
  return (
    <>
      <Field label="Find a person or an agent" type="search" onValue={setTyped} onKeyDown={takeOnlyMatch} />
      <div class="picker">
        {offered.map((member) => (
          <div key={member.pubkey} hidden={!matches(member, typed)}>
            <Check name="pubkeys" value={member.pubkey} isOn={chosen.includes(member.pubkey)}>
              <Avatar pubkey={member.pubkey} isSmall showsPresence /> {nameOf(member.pubkey)}{' '}
              <AgentTag pubkey={member.pubkey} />
            </Check>
          </div>
        ))}
        {!offered.some((member) => matches(member, typed)) && (
          <small>Nobody else is here{typed && ' by that name'}.</small>
        )}
      </div>
    </>
  );
}
