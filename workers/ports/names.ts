import type { Names, Resolved } from '../../operations/ports.ts';
import { findChannelId } from '../../platform/d1/channels.ts';
import { findIdentities } from '../../platform/d1/identities.ts';
import { asUuid } from '../../protocol/keys.ts';
import { isRefusal, type Outcome } from '../../protocol/refusal.ts';
import type { Call } from '../request-context.ts';

async function resolvePlace(call: Call, { channel, parent }: Names): Promise<Outcome<Omit<Resolved, 'identities'>>> {
  if (channel === undefined) return {};
  const reader = call.caller.identity.pubkey;
  const channel_id = asUuid(channel) ?? (await findChannelId(call.env, reader, channel));
  if (isRefusal(channel_id)) return channel_id;
  if (parent === undefined) return { channel_id };
  const reply_to = await call.objects.channel(channel_id, (stub) => stub.replyTarget(reader, parent));
  return isRefusal(reply_to) ? reply_to : { channel_id, reply_to };
}

export async function resolveNames(call: Call, names: Names): Promise<Outcome<Resolved>> {
  const [place, found] = await Promise.all([
    resolvePlace(call, names),
    findIdentities(call.env, names.identities ?? []),
  ]);
  if (isRefusal(place)) return place;
  const identities = [...found].map(([reference, { pubkey, name, type }]) => [reference, { pubkey, name, type }]);
  return { ...place, identities: Object.fromEntries(identities) };
}
