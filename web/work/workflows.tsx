import { Plus, Workflow } from 'lucide-preact';
import type { VNode } from 'preact';
import { usePages } from '../relay/queries.ts';
import { nameOf, placeOf } from '../relay/workspace.ts';
import { Page } from '../ui/page.tsx';
import { Row, Status } from '../ui/row.tsx';
import { Empty, List } from '../ui/states.tsx';
import { occasionOf } from './occasions.tsx';

export function Workflows(): VNode {
  const workflows = usePages('list_workflows', {}, (page) => page.workflows);
  const empty = (
    <Empty icon={Workflow} title="No workflows yet">
      <p>
        A workflow runs steps when something happens: it posts, asks an agent, waits for approval or calls a webhook.
      </p>
    </Empty>
  );
  return (
    <Page
      title="Workflows"
      actions={
        <a class="button primary" href="/workflows/new">
          <Plus aria-hidden="true" /> New workflow
        </a>
      }
    >
      <List from={workflows} empty={empty}>
        {({ id, name, trigger, channel_id, owner_pubkey, status }) => (
          <Row
            key={id}
            title={name}
            href={`/workflows/${id}`}
            detail={`${occasionOf(trigger)} · ${placeOf(channel_id)} · ${nameOf(owner_pubkey)}`}
          >
            <Status of={status} />
          </Row>
        )}
      </List>
    </Page>
  );
}
