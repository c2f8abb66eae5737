import type { VNode } from 'preact';
import type { MessageView } from '../../protocol/views.ts';
import { Code } from '../chat/code.tsx';
import { Markdown } from '../chat/markdown.tsx';
import { myKey } from '../relay/account.ts';
import { change } from '../relay/queries.ts';
import { actions } from '../relay/workspace.ts';
import { Button } from '../ui/button.tsx';

/** These sentences are for those who have no buttons. */
const withoutCommands = (text: string): string => text.replace(/\s*Reply (with !allow|!continue)[^\n]*$/, '');

function Permission({ token: approval_token }: { token: string }): VNode {
  const tool = actions.value.data?.find((item) => item.approval_token === approval_token)?.tool;
  const decide = (decision: 'allow_once' | 'allow_always' | 'deny') => () =>
    change('decide_permission', { approval_token, decision });
  const details = [tool?.title !== tool?.name && tool?.title, tool?.input].filter(Boolean).join('\n');
  return (
    <>
      {details && <Code text={details} />}
      <div class="actions">
        {/* Nothing is to be allowed before what it would do can be seen. */}
        <Button look="primary" disabled={!tool} onClick={decide('allow_once')}>
          Allow
        </Button>
        <Button disabled={!tool} onClick={decide('allow_always')}>
          Always allow
        </Button>
        <Button onClick={decide('deny')}>Deny</Button>
      </div>
    </>
  );
}

export function ChainButtons({ root }: { root: string }): VNode {
  return (
    <div class="actions">
      <Button look="primary" onClick={() => change('continue_chain', { root })}>
        Continue
      </Button>
      <Button onClick={() => change('stop_chain', { root })}>Stop the chain</Button>
    </div>
  );
}

/** A request for permission, a workflow's approval, or a chain that has stopped. */
export function Decision({ request }: { request: MessageView }): VNode {
  const { content, approval_token, approval_run_id, stopped_root, mentions } = request;
  const isMine = mentions.includes(myKey);
  const title = stopped_root
    ? 'A chain of agents has stopped'
    : approval_run_id
      ? 'Approval needed'
      : 'Permission needed';
  const isPermission = approval_token !== undefined && !approval_run_id;
  return (
    <section class="decision">
      <strong>{title}</strong>
      <Markdown text={withoutCommands(isPermission ? (content.split('\n')[0] as string) : content)} />
      {stopped_root && <ChainButtons root={stopped_root} />}
      {isPermission && isMine && <Permission token={approval_token} />}
      {approval_token && approval_run_id && isMine && (
        <div class="actions">
          <Button look="primary" onClick={() => change('grant_approval', { approval_token })}>
            Approve
          </Button>
          <Button onClick={() => change('deny_approval', { approval_token })}>Deny</Button>
          <a href={`/runs/${approval_run_id}`}>See the run</a>
        </div>
      )}
    </section>
  );
}
