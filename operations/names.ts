import { z } from 'zod';
import { identitySchema } from '../protocol/identity.ts';
import { asUuid, parsePublicKey } from '../protocol/keys.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isRefusal, type Outcome, quoted, type Refusal, refuse } from '../protocol/refusal.ts';
import { channelField, eventIdField, identityField } from './fields.ts';
import { operation } from './operation.ts';
import type { Names, Resolved, SigningPorts } from './ports.ts';

export function unknownIdentity(reference: string): Refusal {
  return refuse('not_found', `identity ${quoted(reference)} not found`, 'Use a handle or a pubkey of this workspace');
}

export interface Targets extends Resolved {
  channel_id: string;
  keyOf(reference: string): string | undefined;
}

/** Resolves what a call names. It asks the relay only if something is not an id already. */
export async function resolveTargets(
  ports: SigningPorts,
  names: Names & { channel: string },
): Promise<Outcome<Targets>> {
  const channelId = asUuid(names.channel);
  const identities = names.identities?.filter((reference) => !parsePublicKey(reference)) ?? [];
  const resolved: Outcome<Resolved> =
    channelId && identities.length === 0 && !names.parent
      ? { identities: {} }
      : await ports.resolve({ ...names, identities });
  if (isRefusal(resolved)) return resolved;
  const known = new Map(Object.entries(resolved.identities));
  return {
    ...resolved,
    channel_id: resolved.channel_id ?? (channelId as string),
    keyOf: (reference) => parsePublicKey(reference) ?? known.get(reference)?.pubkey,
  };
}

/** Runs `work` on the id of the channel that `reference` names. */
export async function inChannel<Result>(
  ports: SigningPorts,
  reference: string,
  work: (channelId: string) => Promise<Outcome<Result>>,
): Promise<Outcome<Result>> {
  const targets = await resolveTargets(ports, { channel: reference });
  return isRefusal(targets) ? targets : work(targets.channel_id);
}

export const resolveNames = operation({
  name: 'resolve_names',
  description: 'Turn names into ids, and find the thread of a message, before signing an event.',
  input: z.strictObject({
    channel: channelField.optional(),
    identities: z.array(identityField).max(LIMITS.valuesPerFilterField).optional(),
    parent: eventIdField.optional(),
  }),
  output: z.object({
    channel_id: z.string().optional(),
    identities: z.record(z.string(), identitySchema.pick({ pubkey: true, name: true, type: true })),
    reply_to: z.object({ parent: z.string(), root: z.string() }).optional(),
  }),
  scope: null,
  offeredAs: [],
  route: { method: 'POST', path: '/resolve' },
  handler: (input, ports) => ports.resolve(input),
});
