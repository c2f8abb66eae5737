import pLimit from 'p-limit';
import { Address } from '../protocol/addresses.ts';
import { isRefusal, refusalText } from '../protocol/refusal.ts';
import { ruleOnChain } from './chains.ts';
import { findIdentities, type StoredIdentity } from './d1/identities.ts';
import { deliver, type OnUnreachable } from './deliver.ts';
import { directRunners } from './direct-runners.ts';
import type { Env } from './env.ts';
import { hostOf } from './hosting.ts';
import { logFault } from './log.ts';
import type { ApprovalCommand, ChainCommand, Fired, Wake } from './object-apis.ts';
import type { Objects } from './objects.ts';
import { returnEnding } from './responses.ts';
import { decideApproval } from './workflows/runs.ts';

// A Worker may wait on six connections at once.
const PARALLEL_STARTS = 6;

async function obey(
  env: Env,
  objects: Objects,
  channelId: string,
  command: ChainCommand | ApprovalCommand,
): Promise<void> {
  const person = (await findIdentities(env, [command.person])).get(command.person) as StoredIdentity;
  const outcome = await ('root' in command
    ? ruleOnChain(env, objects, person, command)
    : decideApproval(directRunners(env, objects), person, command.token, command.isApproved));
  // Any other refusal may be that of a repeated wake, and the relay's own line says how things stand.
  if (!isRefusal(outcome) || !['forbidden', 'missing_scope'].includes(outcome.refused)) return;
  const line = { type: 'notice', agent: command.agent, text: `That changes nothing: ${refusalText(outcome)}` } as const;
  const notice = { address: Address.notice(command.eventId), line, under: command };
  await objects.channel(channelId, (channel) => channel.postNotice(notice));
}

function fire(objects: Objects, { runs, waits, ...occasion }: Fired): Promise<unknown> {
  const limit = pLimit(PARALLEL_STARTS);
  return Promise.all([
    limit.map(runs, (run) => objects.runner(run.id, (runner) => runner.start({ ...occasion, ...run }))),
    limit.map(waits, ({ runner, stepId }) => objects.runner(runner, (stub) => stub.answered(stepId, occasion.fields))),
  ]);
}

/**
 * Hands a wake to all that it is meant for, and then tells the channel to forget it.
 * It throws if one could not be reached, unless that is an agent and `onUnreachable` settles the matter.
 */
export async function dispatch(env: Env, objects: Objects, wake: Wake, onUnreachable?: OnUnreachable): Promise<void> {
  const { channelId, seq, message, ended, fired } = wake;
  const command = wake.chain ?? wake.approval;
  const [{ people = [], hosted = [] } = {}] = await Promise.all([
    message && deliver(env, objects, message, onUnreachable),
    ended && returnEnding(env, objects, ended),
    command && obey(env, objects, channelId, command),
    fired && fire(objects, fired),
  ]);
  await Promise.all([
    // The `Agent` has rung for its host through the Queue, which this only overtakes.
    Promise.allSettled(hosted.map((agent) => objects.runner(hostOf(agent), (host) => host.resume()))),
    objects.channel(channelId, (channel) => channel.handedOver(seq, people)),
  ]);
}

/** Spares the asker the wait for the Queue, which repeats whatever fails here. */
export async function dispatchInline(env: Env, objects: Objects, wakes: Wake[]): Promise<void> {
  for (const wake of wakes) {
    try {
      await dispatch(env, objects, wake);
    } catch (error) {
      logFault('dispatching inline', error, { channel: wake.channelId, seq: wake.seq });
    }
  }
}
