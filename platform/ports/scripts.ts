import { personsCause } from '../../core/causes.ts';
import { type Launch, type LaunchRequest, NEEDS_CHANNEL } from '../../core/scripts/launch.ts';
import { checkSource, checkValueSize } from '../../core/scripts/source.ts';
import type { Ports } from '../../operations/ports.ts';
import { derivedUuid, sha256Hex } from '../../protocol/keys.ts';
import { isRefusal, type Outcome, unknownChannel } from '../../protocol/refusal.ts';
import { forgetEffects } from '../d1/effects.ts';
import { openRunnersBelow } from '../d1/run-tree.ts';
import { checkRate } from '../rate-limit.ts';
import { launchEffectId } from '../runners.ts';
import type { Call } from './call.ts';

async function launchOf({ objects, caller, binding }: Call, request: LaunchRequest): Promise<Outcome<Launch>> {
  const { isAwaited: _isAwaited, channelId, ...launch } = request;
  const { id, author } = launch;
  if (channelId && !(await objects.channel(channelId, (channel) => channel.meetingPlace([author]))))
    return unknownChannel(channelId);
  if (caller.identity.type === 'agent') return objects.agent(author, (agent) => agent.launchScript(request, binding));
  return channelId ? { ...launch, channelId, cause: personsCause(sha256Hex(id), author) } : NEEDS_CHANNEL;
}

export function scriptPorts(call: Call): Ports['scripts'] {
  const { env, runners, origin } = call;
  const { pubkey, scopes, type } = call.caller.identity;
  return {
    async run({ key = crypto.randomUUID(), budgetSeconds, input: given, ...script }) {
      const [id, input] = [derivedUuid('script', pubkey, key), JSON.stringify(given)];
      const pausesAt = budgetSeconds && Date.now() + budgetSeconds * 1000;
      const launch =
        checkRate(env, pubkey, 'messages') ??
        checkValueSize(input, "the script's input") ??
        checkSource(script.source) ??
        (await launchOf(call, { ...script, id, input, pausesAt, author: pubkey, grant: { scopes, relayUrl: origin } }));
      if (isRefusal(launch)) return launch;
      const started = await runners.call(launch.id, 'launch', launch);
      if (started && type === 'agent') await forgetEffects(env, [launchEffectId(launch.id)]);
      return isRefusal(started) ? started : { run_id: launch.id, status: started?.status ?? 'queued' };
    },
    async signal(runner, { key = crypto.randomUUID(), name, payload }) {
      return (
        checkValueSize(JSON.stringify(payload), "the signal's payload") ??
        runners.call(runner, 'signal', { id: derivedUuid('signal', pubkey, key), name, payload })
      );
    },
    async liftTimeBudget(runner) {
      // Its children have the same budget.
      for (const below of await openRunnersBelow(env, runner)) await runners.call(below, 'liftTimeBudget');
      return runners.call(runner, 'liftTimeBudget');
    },
  };
}
