import { Bot, MessageSquare, Plus } from 'lucide-preact';
import type { VNode } from 'preact';
import type { AgentView } from '../../protocol/views.ts';
import { goToDm } from '../chat/new-channel.tsx';
import { myKey } from '../relay/account.ts';
import { agents, mayAsk, nameOf } from '../relay/workspace.ts';
import { Avatar } from '../ui/avatar.tsx';
import { Button } from '../ui/button.tsx';
import { Page } from '../ui/page.tsx';
import { Row, Status } from '../ui/row.tsx';
import { Empty, List } from '../ui/states.tsx';

export const stateOf = ({ hosted, online }: AgentView): string =>
  hosted === 'paused' ? 'paused' : online ? 'online' : 'offline';

export function Agents(): VNode {
  const empty = (
    <Empty icon={Bot} title="No agents yet">
      <p>The relay can host one with a model’s key, or you can attach one from your machine.</p>
    </Empty>
  );
  return (
    <Page
      title="Agents"
      actions={
        <a class="button primary" href="/agents/new">
          <Plus aria-hidden="true" /> Add an agent
        </a>
      }
    >
      <List from={agents.value} empty={empty}>
        {(agent) => {
          const { pubkey, name, description, hosted, owner, owner_name } = agent;
          const detail = [
            description,
            hosted ? 'hosted' : 'on a machine',
            !mayAsk(myKey, agent) && 'not open to you',
            owner === myKey ? 'yours' : `${nameOf(owner, owner_name)}’s`,
          ]
            .filter(Boolean)
            .join(' · ');
          return (
            <Row key={pubkey} lead={<Avatar pubkey={pubkey} />} title={name} href={`/agents/${pubkey}`} detail={detail}>
              <Status of={stateOf(agent)} />
              <Button label={`Write to ${name}`} icon={MessageSquare} onClick={() => goToDm([pubkey])} />
            </Row>
          );
        }}
      </List>
    </Page>
  );
}
