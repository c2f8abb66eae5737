import type { Ask } from '../../core/asks.ts';
import { unknownIdentity } from '../../operations/names.ts';
import type { Ports } from '../../operations/ports.ts';
import { derivedUuid } from '../../protocol/keys.ts';
import { isRefusal, type Outcome, refuse } from '../../protocol/refusal.ts';
import { findIdentities } from '../d1/identities.ts';
import { checkRate } from '../rate-limit.ts';
import type { Call } from './call.ts';

const NO_RECIPIENT = refuse(
  'invalid_input',
  'the mail has no recipient, and you have no primary peer',
  'Name one in to; list_agents has them',
);

async function recipientOf(
  { env, caller: { identity } }: Call,
  to: string | undefined,
): Promise<Outcome<Ask['agent']>> {
  const reference = to ?? (await findIdentities(env, [identity.pubkey])).get(identity.pubkey)?.settings.primary_peer;
  if (!reference) return NO_RECIPIENT;
  const found = (await findIdentities(env, [reference])).get(reference);
  if (!found) return unknownIdentity(reference);
  const { pubkey, name, owner, disabled } = found;
  if (disabled)
    return refuse('not_found', `@${name} has been removed from the workspace`, 'list_agents has the others');
  if (!owner) return refuse('invalid_input', `@${name} is a person`, 'Mention them with send_message');
  if (pubkey === identity.pubkey)
    return refuse('invalid_input', 'you cannot send mail to yourself', 'Name another agent');
  return { pubkey, name, owner };
}

export function mailPorts(call: Call): Ports['mail'] {
  const { env, objects, binding } = call;
  const { pubkey, name, owner } = call.caller.identity;
  return {
    async send({ to: reference, key, ...mail }) {
      const to = checkRate(env, pubkey, 'messages') ?? (await recipientOf(call, reference));
      if (isRefusal(to)) return to;
      const id = key === undefined ? crypto.randomUUID() : derivedUuid('mail', pubkey, key);
      const request = { ...mail, id, to, from: { pubkey, name, owner: owner as string } };
      const { gate } = await objects.agent(to.pubkey, (agent) => agent.presence());
      const mailed = await objects.agent(pubkey, (agent) => agent.sendMail(request, gate, binding));
      if (isRefusal(mailed)) return mailed;
      await call.dispatch(mailed.wakes);
      return mailed.sent;
    },
  };
}
