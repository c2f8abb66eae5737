import { isPermissionToken, runOfApproval } from '../../core/approvals.ts';
import { askedAgain } from '../../core/asks.ts';
import type { Ports } from '../../operations/ports.ts';
import { LEASE_LOST, NO_LEASE } from '../../protocol/harness.ts';
import { refuse } from '../../protocol/refusal.ts';
import type { FeedItem } from '../../protocol/views.ts';
import { findAgentOfRun, findRun, listRuns } from '../d1/run-views.ts';
import { readTranscript, recordTurn } from '../d1/transcripts.ts';
import { judgeAgain } from '../verdicts.ts';
import type { Call } from './call.ts';

const NOT_A_MENTION = refuse(
  'conflict',
  "this run was for another agent's mail, and that agent has been told how it ended",
  'Ask that agent again',
);

/** Adds to each request for permission the call that it is about, if the caller is the one who decides. */
export async function addRequestedTools({ env, objects, caller }: Call, items: FeedItem[]): Promise<void> {
  for (const item of items) {
    const token = item.approval_token;
    const agent =
      token && isPermissionToken(token) && (await findAgentOfRun(env, caller.identity.pubkey, runOfApproval(token)));
    if (agent) item.tool = await objects.agent(agent, (stub) => stub.requestedTool(token));
  }
}

export function runPorts({ env, objects, runners, caller: { identity }, binding }: Call): Ports['runs'] {
  const { pubkey } = identity;
  const bound = identity.type === 'agent' ? binding : undefined;
  return {
    list: (request) => listRuns(env, pubkey, request),
    find: (runId) => findRun(env, pubkey, runId),
    transcript: (runId, request) => readTranscript(env, runId, request),
    cancel: ({ run, runner }, reason) =>
      runner
        ? runners.call(runner, 'cancel', reason)
        : objects.agent(run.agent, (agent) => agent.cancel(run.id, reason)),
    async retry(runId) {
      const { asks = [], run } = (await findRun(env, pubkey, runId)) ?? {};
      if (run && run.kind !== 'agent')
        return refuse(
          'conflict',
          `this is a ${run.kind}'s run`,
          'Start another with trigger_workflow, fire_trigger or run_script',
        );
      if (asks.every(({ mail }) => mail)) return NOT_A_MENTION;
      const deliveries = await judgeAgain(
        env,
        asks.filter(({ mail }) => !mail).map((ask) => askedAgain(ask, Date.now())),
      );
      const admitted = deliveries.filter(({ verdict }) => 'clearance' in verdict);
      const retried =
        run && admitted.length > 0 && (await objects.agent(run.agent, (agent) => agent.deliver(admitted)));
      if (retried && (await findRun(env, pubkey, retried))) return retried;
      const [reason = 'the thread says why'] = deliveries.flatMap(({ verdict }) =>
        'reason' in verdict ? verdict.reason : [],
      );
      return refuse(
        'forbidden',
        `the agent will not take this request: ${reason}`,
        'Mention it again once that is mended',
      );
    },
    async decide(token, decision) {
      const agent = await findAgentOfRun(env, pubkey, runOfApproval(token));
      return agent !== undefined && objects.agent(agent, (stub) => stub.decide(token, decision));
    },
    async record(recording) {
      if (!bound) return NO_LEASE;
      return (await recordTurn(env, pubkey, bound.lease, recording)) ? { ok: true } : LEASE_LOST;
    },
    report: async (report) => (bound ? objects.agent(pubkey, (agent) => agent.report(bound, report)) : NO_LEASE),
  };
}
