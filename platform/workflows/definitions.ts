import type { Definition, Step } from '../../core/workflows/definition.ts';
import type { Parsed } from '../../core/workflows/parse.ts';
import { unknownIdentity } from '../../operations/names.ts';
import { checkSignalling, unknownRun } from '../../operations/run-access.ts';
import { asUuid } from '../../protocol/keys.ts';
import { isRefusal, type Outcome, type Refusal, refuse } from '../../protocol/refusal.ts';
import { findChannelId } from '../d1/channels.ts';
import { findIdentities } from '../d1/identities.ts';
import { findRun } from '../d1/run-views.ts';
import type { Acting } from '../ports/call.ts';
import { clearWebhook } from './webhook-access.ts';

export async function findChannel(
  { env, objects }: Pick<Acting, 'env' | 'objects'>,
  pubkey: string,
  reference: string,
): Promise<Outcome<string>> {
  const id = asUuid(reference) ?? (await findChannelId(env, pubkey, reference));
  const head = isRefusal(id) ? id : await objects.channel(id, (channel) => channel.head(pubkey));
  return isRefusal(head) ? head : id;
}

/** A template is left for the run to resolve. */
async function checkIdentity(
  { env }: Acting,
  reference: string,
  type?: 'agent' | 'person',
): Promise<Refusal | undefined> {
  if (type !== 'agent' && reference.includes('{{')) return undefined;
  const found = (await findIdentities(env, [reference])).get(reference);
  if (!found || found.disabled) return unknownIdentity(reference);
  return type && found.type !== type
    ? refuse(
        'invalid_input',
        `@${found.name} is no ${type}`,
        `Name ${type === 'agent' ? 'an agent' : 'a person, or any'}`,
      )
    : undefined;
}

async function checkRun({ env, caller: { identity } }: Acting, runId: string): Promise<Refusal | undefined> {
  const found = await findRun(env, identity.pubkey, runId);
  return found ? checkSignalling(found, identity.pubkey) : unknownRun(runId);
}

async function checkTargets(acting: Acting, step: Step): Promise<[field: string, outcome: unknown]> {
  switch (step.action) {
    case 'send_dm':
      return ['to', await checkIdentity(acting, step.to)];
    case 'ask_agent':
      return ['agent', await checkIdentity(acting, step.agent, 'agent')];
    case 'request_approval':
      return ['from', step.from !== 'any' && (await checkIdentity(acting, step.from, 'person'))];
    case 'call_webhook':
      return ['url', await clearWebhook(acting.env, acting.caller.identity.pubkey, step)];
    case 'signal_run':
      return ['run_id', !step.run_id.includes('{{') && (await checkRun(acting, step.run_id))];
    default:
      return ['action', undefined];
  }
}

/** Checks what a definition names, as its author. Channels and agents are then named by their ids. */
export async function resolveDefinition(acting: Acting, parsed: Outcome<Parsed>): Promise<Outcome<Definition>> {
  if (isRefusal(parsed)) return parsed;
  const { definition, refusalFor } = parsed;
  const { trigger } = definition;
  if (trigger.on === 'run_completed' && trigger.run_agent) {
    const named = (await findIdentities(acting.env, [trigger.run_agent])).get(trigger.run_agent);
    if (!named) return refusalFor({ ...unknownIdentity(trigger.run_agent), path: ['trigger', 'run_agent'] });
    trigger.run_agent = named.pubkey;
  }
  const parts = [
    [['trigger'], definition.trigger] as const,
    ...definition.steps.map((step, number) => [['steps', number], step] as const),
  ];
  for (const [path, part] of parts) {
    const [field, outcome] = 'action' in part ? await checkTargets(acting, part) : [];
    if (isRefusal(outcome)) return refusalFor({ ...outcome, path: [...path, field as string] });
    if ('action' in part && part.action === 'ask_agent')
      part.agent = (await findIdentities(acting.env, [part.agent])).get(part.agent)?.pubkey as string;
    const placed = part as { channel?: string; channel_id?: string };
    const reference = placed.channel ?? placed.channel_id;
    const id =
      reference === undefined ? undefined : await findChannel(acting, acting.caller.identity.pubkey, reference);
    if (isRefusal(id)) return refusalFor({ ...id, path: [...path, placed.channel ? 'channel' : 'channel_id'] });
    if (id) Object.assign(placed, { channel_id: id, channel: undefined });
  }
  return definition;
}
