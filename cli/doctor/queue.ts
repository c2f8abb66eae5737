import { nowSeconds } from '../../protocol/event.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { isRefusal } from '../../protocol/refusal.ts';
import type { CommandClient } from '../command-client.ts';
import { type Finding, failed, ok, skipped } from './finding.ts';

const RECENT_SECONDS = 86_400;

/** Judged by the runs that the caller can see: those that became dead letters, and those that nobody will take. */
export async function checkQueue(client: CommandClient): Promise<Finding> {
  const [failures, backlog] = await Promise.all([
    client.call('list_runs', { status: 'failed' }),
    client.call('list_runs', { status: 'queued' }),
  ]);
  if (isRefusal(failures)) return skipped(failures.message);
  if (isRefusal(backlog)) return skipped(backlog.message);
  const lost = failures.runs.filter(
    ({ error_message, created_at }) =>
      error_message?.includes('could not hand the request over') && created_at > nowSeconds() - RECENT_SECONDS,
  );
  if (lost.length > 0)
    return failed(
      `${lost.length} request(s) became dead letters in the last day`,
      "See the relay's log for why, and ask again",
    );
  const waitedFor = new Set(backlog.runs.filter(({ kind }) => kind === 'agent').map(({ agent }) => agent));
  const listed = await client.call('list_agents', { limit: LIMITS.pageItems });
  if (isRefusal(listed)) return skipped(listed.message);
  const absent = listed.agents.flatMap(({ pubkey, online, name }) =>
    waitedFor.has(pubkey) && !online ? `@${name}` : [],
  );
  return absent.length > 0
    ? failed(`runs wait for agents that are offline: ${absent.join(', ')}`, 'Start their harnesses, or use cancel-run')
    : ok(`${backlog.runs.length}${backlog.next_cursor ? ' or more' : ''} run(s) wait, and none became a dead letter`);
}
