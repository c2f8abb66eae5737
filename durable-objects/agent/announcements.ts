import { asksTaken, lastAsk, type Run } from '../../core/runs.ts';
import { type Standing, statusOf, utc } from '../../core/statuses.ts';
import { addNames } from '../../platform/d1/identities.ts';
import { recordStatuses } from '../../platform/d1/runs.ts';
import { settingsOf } from '../../platform/settings.ts';
import { Address } from '../../protocol/addresses.ts';
import { draftDm } from '../../protocol/channel-events.ts';
import { sign } from '../../protocol/event.ts';
import { dmId } from '../../protocol/keys.ts';
import { onBehalfOf } from '../../protocol/relay-events.ts';
import type { Harness } from './harnesses.ts';
import type { Posting } from './mailbag.ts';
import type { Parts } from './parts.ts';

/** Tells D1 and the askers where some runs of one channel stand. */
export async function announce({ env, objects, inbox }: Parts, runs: Run[], standing: Standing): Promise<void> {
  const { channelId, agent } = lastAsk(runs[0] as Run);
  const owner = { pubkey: agent.owner, name: null as string | null };
  if (runs.some(({ hold }) => hold?.permission)) await addNames(env, [owner]);
  const standings = runs.map((run) => ({ run, status: statusOf(run, standing, owner.name ?? '') }));
  const shown = standings.map(({ run, status }) => ({ runId: run.id, asks: asksTaken(run), status }));
  // In this order, so that whoever reads a status finds it in the run too.
  await recordStatuses(env, standings);
  await objects.channel(channelId, (channel) => channel.showStatuses(shown));
  for (const { id } of runs) inbox.markShown(id);
}

export function reportRival({ pubkey, mailbag }: Parts, { agent: { name, owner }, readyAt }: Harness): void {
  const text = `A second harness has connected as @${name}, at ${utc(readyAt)}. It stands by, and takes over if the first one goes. If you did not start it, revoke the agent's key.`;
  const notice = {
    address: Address.notice('rival'),
    line: { type: 'notice', agent: pubkey, text } as const,
    needs: owner,
  };
  mailbag.add(dmId([owner, pubkey]), { notice, owner });
}

export async function post(
  { pubkey, env, objects, mailbag }: Parts,
  { position, channelId, letter }: Posting,
): Promise<void> {
  if ('owner' in letter && letter.owner) {
    const event = sign(onBehalfOf(draftDm([letter.owner]), pubkey), settingsOf(env).relayKey);
    await objects.channel(channelId, (dm) =>
      dm.publish([{ event, log: channelId, writer: { pubkey, type: 'agent' } }]),
    );
  }
  await objects.channel<unknown>(channelId, (channel) =>
    'ended' in letter ? channel.endAsks(letter.ended) : channel.postNotice(letter.notice),
  );
  mailbag.remove(position);
}
