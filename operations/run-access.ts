import { isRefusal, type Outcome, quoted, type Refusal, refuse } from '../protocol/refusal.ts';
import type { OwnedRun, Ports } from './ports.ts';

export const unknownRun = (runId: string): Refusal =>
  refuse('not_found', `run ${quoted(runId)} not found`, 'Use list_runs to find its id');

export const SCRIPT_HAS_ENDED = refuse('conflict', 'this script has ended', 'get_run says how');

export async function findRun(ports: Ports, runId: string): Promise<Outcome<OwnedRun>> {
  return (await ports.runs.find(runId)) ?? unknownRun(runId);
}

export function checkControl({ run, owner, askers }: OwnedRun, caller: string): Refusal | undefined {
  return [owner, run.agent, run.cause.person, ...askers].includes(caller)
    ? undefined
    : refuse('forbidden', "only a run's askers and its agent's owner can control it", 'Ask one of them');
}

/** A script that has continued as a new one is still reached under its old id. */
export function checkSignalling(found: OwnedRun, caller: string): Refusal | undefined {
  const { kind, completed_at, continued_as } = found.run;
  if (kind !== 'script') return refuse('conflict', "this is no script's run", 'Name one that run_script has begun');
  return checkControl(found, caller) ?? (completed_at !== null && !continued_as ? SCRIPT_HAS_ENDED : undefined);
}

export async function findRunToControl(
  ports: Ports,
  runId: string,
  check: typeof checkControl = checkControl,
): Promise<Outcome<OwnedRun>> {
  const found = await findRun(ports, runId);
  return isRefusal(found) ? found : (check(found, ports.caller.pubkey) ?? found);
}
