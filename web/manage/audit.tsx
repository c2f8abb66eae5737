import { ScrollText } from 'lucide-preact';
import type { VNode } from 'preact';
import type { AuditAction, AuditEntry } from '../../protocol/audit.ts';
import { usePages } from '../relay/queries.ts';
import { Avatar } from '../ui/avatar.tsx';
import { Row } from '../ui/row.tsx';
import { Empty, List } from '../ui/states.tsx';
import { Time } from '../ui/time.tsx';

const WORDS: Record<AuditAction, string> = {
  minted: 'minted',
  admitted: 'admitted',
  joined: 'joined',
  removed: 'removed',
  set_role: 'set the role of',
  transferred: 'handed over',
  issued_token: 'made a token',
  revoked_token: 'revoked a token of',
  invited: 'made an invite',
  revoked_invite: 'revoked an invite',
  approved: 'approved a request of',
  denied: 'denied a request of',
  continued_chain: 'let a chain go on',
  stopped_chain: 'stopped a chain',
};

// By handle, since anyone can choose any display name.
const handleOf = ({ name, pubkey }: AuditEntry['actor']): string => `@${name ?? pubkey.slice(0, 8)}`;

export function Audit(): VNode {
  const entries = usePages('list_audit', {}, (page) => page.entries);
  return (
    <List from={entries} empty={<Empty icon={ScrollText} title="Nothing has been recorded" />}>
      {({ seq, created_at, actor, action, subject, detail }) => (
        <Row
          key={seq}
          lead={<Avatar pubkey={actor.pubkey} handle={actor.name ?? undefined} />}
          title={[handleOf(actor), WORDS[action], subject && handleOf(subject)].join(' ')}
          detail={
            <>
              <Time at={created_at} isDayKnown={false} />
              {detail && ` · ${detail}`}
            </>
          }
        />
      )}
    </List>
  );
}
