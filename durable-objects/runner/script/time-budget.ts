import { Address } from '../../../protocol/addresses.ts';
import { type Halt, nameOf, type Parts } from '../parts.ts';

const KEY = 'pause';

async function show({ objects, run }: Parts, words: string, needs?: string): Promise<void> {
  const { id, agent } = run.ask;
  const line = { type: 'notice', agent: agent.pubkey, text: `@${agent.name}'s ${nameOf(run)} ${words}` } as const;
  await objects.channel(run.channelId, (channel) => channel.postNotice({ address: Address.notice(id), line, needs }));
}

/** Takes back the line that asks a person to resume it. */
export async function endPause(parts: Parts): Promise<void> {
  if (!parts.journal.entry(KEY).prepared) return;
  await show(parts, 'had paused at its time budget, and waits no longer.');
  parts.journal.remove(KEY);
}

export async function pauseIfOverBudget(parts: Parts): Promise<Halt | undefined> {
  const { journal, run } = parts;
  const { id, cause, agent } = run.ask;
  if ((run.script?.pausesAt ?? Number.POSITIVE_INFINITY) > Date.now()) return undefined;
  const remedy = `A person can let it go on with \`sprout scripts resume ${id}\`.`;
  journal.add(KEY, { prepared: true });
  await show(parts, `has paused at its time budget. ${remedy}`, cause.person ?? agent.owner);
  return { status: 'waiting', text: `It has paused at its time budget. ${remedy}` };
}
