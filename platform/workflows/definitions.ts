import type { Definition, Step } from '../../core/workflows/definition.ts';
import { parseWorkflow } from '../../core/workflows/parse.ts';
import { unknownIdentity } from '../../operations/names.ts';
import type { RunBinding } from '../../protocol/harness.ts';
import type { Identity } from '../../protocol/identity.ts';
import { asUuid } from '../../protocol/keys.ts';
import { isRefusal, type Outcome, type Refusal, refuse } from '../../protocol/refusal.ts';
import { findChannelId } from '../d1/channels.ts';
import { findIdentities } from '../d1/identities.ts';
import type { Env } from '../env.ts';
import type { Objects } from '../objects.ts';
import { clearWebhook } from './webhook-access.ts';

/** Someone who saves, runs or decides about workflows. */
export interface Acting {
  env: Env;
  objects: Objects;
  identity: Identity;
  binding?: RunBinding;
}

async function findChannel(
  { env, objects, identity: { pubkey } }: Acting,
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

async function checkTargets(acting: Acting, step: Step): Promise<[field: string, outcome: unknown]> {
  switch (step.action) {
    case 'send_dm':
      return ['to', await checkIdentity(acting, step.to)];
    case 'ask_agent':
      return ['agent', await checkIdentity(acting, step.agent, 'agent')];
    case 'request_approval':
      return ['from', step.from !== 'any' && (await checkIdentity(acting, step.from, 'person'))];
    case 'call_webhook':
      return ['url', await clearWebhook(acting.env, acting.identity.pubkey, step)];
    default:
      return ['action', undefined];
  }
}

/** Parses a definition and checks what it names, as its author. The names of channels become ids, since names can change. */
export async function readDefinition(acting: Acting, source: string): Promise<Outcome<Definition>> {
  const parsed = parseWorkflow(source);
  if (isRefusal(parsed)) return parsed;
  const { definition, refusalFor } = parsed;
  const parts = [
    [['trigger'], definition.trigger] as const,
    ...definition.steps.map((step, number) => [['steps', number], step] as const),
  ];
  for (const [path, part] of parts) {
    const [field, outcome] = 'action' in part ? await checkTargets(acting, part) : [];
    if (isRefusal(outcome)) return refusalFor({ ...outcome, path: [...path, field as string] });
    const placed = part as { channel?: string; channel_id?: string };
    const reference = placed.channel ?? placed.channel_id;
    const id = reference === undefined ? undefined : await findChannel(acting, reference);
    if (isRefusal(id)) return refusalFor({ ...id, path: [...path, placed.channel ? 'channel' : 'channel_id'] });
    if (id) Object.assign(placed, { channel_id: id, channel: undefined });
  }
  return definition;
}
