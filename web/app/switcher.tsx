import { Search } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { ChannelIcon } from '../chat/channel-icon.tsx';
import { goToDm } from '../chat/new-channel.tsx';
import { myKey } from '../relay/account.ts';
import { channels, members, nameOf, othersIn, titleOf } from '../relay/workspace.ts';
import { AgentTag, Avatar } from '../ui/avatar.tsx';
import { type Choice, useChoices } from '../ui/choices.tsx';
import { closeDialog, openDialog } from '../ui/dialog.tsx';
import { notify } from '../ui/notices.tsx';
import { PLACES } from './places.ts';
import { go } from './router.ts';

const SHOWN = 9;

type Target = Choice & { words: string };

const target = (key: string, words: string, content: ComponentChildren, open = (): unknown => go(key)): Target => ({
  key,
  words: words.toLowerCase(),
  content,
  choose() {
    closeDialog();
    return open();
  },
});

function allTargets(): Target[] {
  const listed = (channels.value.data ?? []).toSorted(
    (one, other) =>
      other.mention_count - one.mention_count || (other.last_message_at ?? 0) - (one.last_message_at ?? 0),
  );
  const inDm = listed.flatMap((channel) => (othersIn(channel).length === 1 ? channel.participant_pubkeys : []));
  return [
    ...listed.map((channel) =>
      target(
        `/c/${channel.id}`,
        [titleOf(channel), ...othersIn(channel).map(({ name }) => name)].join(' '),
        <>
          <ChannelIcon channel={channel} /> {titleOf(channel)}
        </>,
      ),
    ),
    ...(members.value.data ?? [])
      .filter(({ pubkey }) => pubkey !== myKey && !inDm.includes(pubkey))
      .map(({ pubkey, name }) =>
        target(
          pubkey,
          `${name} ${nameOf(pubkey)}`,
          <>
            <Avatar pubkey={pubkey} isSmall showsPresence /> {nameOf(pubkey)} <AgentTag pubkey={pubkey} />
          </>,
          () => goToDm([pubkey]).catch(({ message }) => notify(message, true)),
        ),
      ),
    ...PLACES.map(([name, path, Icon]) =>
      target(
        path,
        name,
        <>
          <Icon aria-hidden="true" /> {name}
        </>,
      ),
    ),
  ];
}

function Switcher(): VNode {
  const [typed, setTyped] = useState('');
  const wanted = typed.trim().replace(/^[#@]/, '').toLowerCase();
  const found = allTargets()
    .filter(({ words }) => words.includes(wanted))
    .sort((one, other) => Number(other.words.startsWith(wanted)) - Number(one.words.startsWith(wanted)));
  const search = target(
    `/search?${new URLSearchParams({ q: typed })}`,
    '',
    <>
      <Search aria-hidden="true" /> Search messages for “{typed}”
    </>,
  );
  const { list, onKey, box } = useChoices('Places', [...found.slice(0, SHOWN), ...(wanted ? [search] : [])]);
  return (
    <div class="switcher">
      <input
        role="combobox"
        aria-expanded="true"
        aria-label="Search or jump"
        placeholder="A channel, a person or a word"
        value={typed}
        onInput={({ currentTarget }) => setTyped(currentTarget.value)}
        onKeyDown={(event) => void onKey(event)}
        {...box}
      />
      {list}
    </div>
  );
}

export const openSwitcher = (): void => openDialog('Search or jump', <Switcher />);
