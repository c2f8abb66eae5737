import { LIMITS } from '../../protocol/limits.ts';
import { isRefusal } from '../../protocol/refusal.ts';
import type { CommandClient } from '../command-client.ts';
import { type Finding, failed, ok, refused, skipped } from './finding.ts';

async function checkDeadLetters(client: CommandClient): Promise<Finding> {
  const status = await client.call('get_status', { days: 1 });
  if (isRefusal(status))
    return status.refused === 'missing_scope' ? ok('only an admin sees dead letters') : refused(status);
  return status.dead_letters > 0
    ? failed(`${status.dead_letters} dead letter(s) in the last day`, "See the relay's log for why, and ask again")
    : ok('there was no dead letter in the last day');
}

/** Among the latest runs that the caller can see. */
async function checkBacklog(client: CommandClient): Promise<Finding> {
  const [backlog, listed] = await Promise.all([
    client.call('list_runs', { status: 'queued' }),
    client.call('list_agents', { limit: LIMITS.pageItems }),
  ]);
  if (isRefusal(backlog)) return skipped(backlog.message);
  if (isRefusal(listed)) return skipped(listed.message);
  const waitedFor = new Set(backlog.runs.filter(({ kind }) => kind === 'agent').map(({ agent }) => agent));
  const absent = listed.agents.flatMap(({ pubkey, online, name }) =>
    waitedFor.has(pubkey) && !online ? `@${name}` : [],
  );
  return absent.length > 0
    ? failed(`runs wait for agents that are offline: ${absent.join(', ')}`, 'Start their harnesses, or use cancel-run')
    : ok('no run waits for an agent that is offline');
}

export async function checkQueue(client: CommandClient): Promise<Finding> {
  const [letters, backlog] = await Promise.all([checkDeadLetters(client), checkBacklog(client)]);
  if (letters.status === 'failed') return letters;
  return backlog.status === 'ok' ? ok(`${backlog.detail}; ${letters.detail}`) : backlog;
}
