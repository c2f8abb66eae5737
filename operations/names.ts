import { z } from 'zod';
import { attachmentSchema } from '../protocol/attachments.ts';
import { type Draft, eventSchema } from '../protocol/event.ts';
import { identitySchema } from '../protocol/identity.ts';
import { asUuid, parsePublicKey } from '../protocol/keys.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isRefusal, type Outcome, quoted, type Refusal, refuse } from '../protocol/refusal.ts';
import type { Receipt } from '../protocol/views.ts';
import { channelField, eventIdField, identityField, sha256Field } from './fields.ts';
import { operation } from './operation.ts';
import type { Names, Resolved, SigningPorts } from './ports.ts';

export function unknownIdentity(reference: string): Refusal {
  return refuse('not_found', `identity ${quoted(reference)} not found`, 'Use a handle or a pubkey of this workspace');
}

export function handleTaken(name: string): Refusal {
  return refuse('conflict', `the handle ${quoted(name)} is taken`, 'Choose another name');
}

export interface Targets extends Resolved {
  /** Empty if the call names neither a channel nor a message. */
  channel_id: string;
  keyOf(reference: string): string | undefined;
  /** Refuses if any reference names nobody. */
  keysOf(references: string[]): Outcome<string[]>;
}

/** Resolves what a call names. It asks the relay only if something is not an id already. */
export async function resolveTargets(ports: SigningPorts, names: Names): Promise<Outcome<Targets>> {
  const { channel, identities: references = [], ...lookups } = names;
  const channelId = channel === undefined ? '' : asUuid(channel);
  const identities = references.filter((reference) => !parsePublicKey(reference));
  const isSettled = channelId !== undefined && identities.length === 0 && !Object.values(lookups).some(Boolean);
  const resolved: Outcome<Resolved> = isSettled ? { identities: {} } : await ports.resolve({ ...names, identities });
  if (isRefusal(resolved)) return resolved;
  const known = new Map(Object.entries(resolved.identities));
  const keyOf = (reference: string): string | undefined => parsePublicKey(reference) ?? known.get(reference)?.pubkey;
  return {
    ...resolved,
    channel_id: resolved.channel_id ?? channelId ?? '',
    keyOf,
    keysOf(listed) {
      const unknown = listed.find((reference) => !keyOf(reference));
      return unknown === undefined ? listed.flatMap((reference) => keyOf(reference) ?? []) : unknownIdentity(unknown);
    },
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

/** The usual write: resolve the names, publish one event, and say something of its receipt. */
export async function write<Output>(
  ports: SigningPorts,
  names: Names,
  draftOf: (targets: Targets) => Outcome<Draft>,
  outputOf: (receipt: Receipt) => Output,
): Promise<Outcome<Output>> {
  const targets = await resolveTargets(ports, names);
  const draft = isRefusal(targets) ? targets : draftOf(targets);
  const receipt = isRefusal(draft) ? draft : await ports.publish(draft);
  return isRefusal(receipt) ? receipt : outputOf(receipt);
}

export const sayOk = (): { ok: boolean } => ({ ok: true });

const text = z.string();

export const resolveNames = operation({
  name: 'resolve_names',
  description: 'Turn names into ids, and look up what an event has to refer to, before signing it.',
  input: z
    .strictObject({
      channel: channelField,
      head: z.boolean(),
      identities: z.array(identityField).max(LIMITS.valuesPerFilterField),
      parent: eventIdField,
      message: eventIdField,
      emoji: text.max(4 * LIMITS.emojiLength),
      files: z.array(sha256Field).max(LIMITS.filesPerMessage),
      profile: z.boolean(),
    })
    .partial(),
  output: z.object({
    channel_id: text.optional(),
    head: z.int().optional(),
    identities: z.record(text, identitySchema.pick({ pubkey: true, name: true, type: true })),
    reply_to: z.object({ parent: text, root: text }).optional(),
    message: z
      .object({ pin_id: text, reaction_id: text, own: z.object({ content: text, mentions: z.array(text) }) })
      .partial()
      .optional(),
    files: z.array(attachmentSchema).optional(),
    profile: z
      .object({ host: text, current: eventSchema.pick({ id: true, created_at: true, content: true }).optional() })
      .optional(),
  }),
  scope: null,
  offeredAs: [],
  route: { method: 'POST', path: '/resolve' },
  handler: (input, ports) => ports.resolve(input),
});
