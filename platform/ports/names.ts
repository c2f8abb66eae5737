import type { Names, Resolved } from '../../operations/ports.ts';
import { asUuid } from '../../protocol/keys.ts';
import { WORKSPACE_LOG } from '../../protocol/link.ts';
import { isRefusal, type Outcome, unknownFile, unknownMessage } from '../../protocol/refusal.ts';
import { findChannelId } from '../d1/channels.ts';
import { findIdentities } from '../d1/identities.ts';
import { fileView, findReadableFiles } from '../files.ts';
import type { Call } from './call.ts';

type Part = Promise<Outcome<Partial<Resolved>>>;

async function resolveChannel({ env, objects, caller }: Call, { channel, parent, head: wantsHead }: Names): Part {
  if (channel === undefined) return {};
  const reader = caller.identity.pubkey;
  const channel_id = asUuid(channel) ?? (await findChannelId(env, reader, channel));
  if (isRefusal(channel_id)) return channel_id;
  const head = wantsHead ? await objects.channel(channel_id, (stub) => stub.head(reader)) : undefined;
  if (isRefusal(head)) return head;
  const reply_to = parent ? await objects.channel(channel_id, (stub) => stub.replyTarget(reader, parent)) : undefined;
  return isRefusal(reply_to) ? reply_to : { channel_id, head, reply_to };
}

async function resolveMessage({ objects, caller }: Call, { message: eventId, emoji }: Names): Part {
  if (eventId === undefined) return {};
  const reader = caller.identity.pubkey;
  const channel_id = await objects.index((index) => index.logOf([eventId], reader));
  if (channel_id === undefined || channel_id === WORKSPACE_LOG) return unknownMessage(eventId);
  const message = await objects.channel(channel_id, (channel) => channel.messageFacts(reader, eventId, emoji));
  return isRefusal(message) ? unknownMessage(eventId) : { channel_id, message };
}

async function resolveIdentities({ env }: Call, { identities = [] }: Names): Part {
  const found = [...(await findIdentities(env, identities))];
  return {
    identities: Object.fromEntries(
      found.map(([reference, { pubkey, name, type }]) => [reference, { pubkey, name, type }]),
    ),
  };
}

async function resolveFiles({ env, objects, caller, origin }: Call, { files: hashes }: Names): Part {
  if (!hashes) return {};
  const readable = await findReadableFiles(env, objects, caller.identity, hashes);
  const unreadable = hashes.find((sha256) => !readable.has(sha256));
  if (unreadable !== undefined) return unknownFile(unreadable);
  const views = hashes.flatMap((sha256) => readable.get(sha256) ?? []).map((file) => fileView(file, origin));
  return { files: views.map(({ uploaded: _uploaded, ...attachment }) => attachment) };
}

async function resolveProfile({ objects, caller, host }: Call, { profile }: Names): Part {
  if (!profile) return {};
  return {
    profile: { host, current: await objects.workspace((workspace) => workspace.profileEvent(caller.identity.pubkey)) },
  };
}

export async function resolveNames(call: Call, names: Names): Promise<Outcome<Resolved>> {
  const resolvers = [resolveChannel, resolveMessage, resolveIdentities, resolveFiles, resolveProfile];
  const parts = await Promise.all(resolvers.map((resolve) => resolve(call, names)));
  return parts.find(isRefusal) ?? Object.assign({}, ...parts);
}
