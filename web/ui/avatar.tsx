import { Bot } from 'lucide-preact';
import type { VNode } from 'preact';
import { memberOf, nameOf, presenceOf } from '../relay/workspace.ts';

interface Props {
  pubkey: string;
  handle?: string | null;
  isSmall?: boolean;
  showsPresence?: boolean;
}

/** A profile's picture would be a request to another site, so it is never loaded. */
export function Avatar({ pubkey, handle, isSmall, showsPresence }: Props): VNode {
  const isAgent = memberOf(pubkey)?.type === 'agent';
  const classes = ['avatar', isAgent && 'agent', isSmall && 'small', showsPresence && presenceOf(pubkey)];
  return (
    <span
      class={classes.filter(Boolean).join(' ')}
      style={{ '--hue': Number.parseInt(pubkey.slice(0, 4), 16) % 360 }}
      data-initial={isAgent ? undefined : [...nameOf(pubkey, handle)][0]}
      aria-hidden="true"
    >
      {isAgent && <Bot />}
    </span>
  );
}

export const AgentTag = ({ pubkey }: { pubkey: string }): VNode | false =>
  memberOf(pubkey)?.type === 'agent' && <span class="tag">agent</span>;
