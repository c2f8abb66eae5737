import { Address } from '../../protocol/addresses.ts';
import { hex64Schema, tagValue, tagValues } from '../../protocol/event.ts';
import { isUuid } from '../../protocol/keys.ts';
import { Kind } from '../../protocol/kinds.ts';
import { MUTED, pushSubscriptionSchema } from '../../protocol/notifications.ts';
import { parseProfile, presenceSchema } from '../../protocol/profiles.ts';
import { isRefusal, parseJson, parseWith, quoted, type Refusal, refuse } from '../../protocol/refusal.ts';
import type { Rule } from '../admission.ts';

// The rules for events that belong to a person and not to a channel.

export function nameTaken(name: string): Refusal {
  return refuse('conflict', `the NIP-05 name ${quoted(name)} is taken`, 'Choose another, such as your own handle');
}

export const PROFILE_CHANGED = refuse('conflict', 'your profile changed meanwhile', 'Try again');

/** With a `base` tag, it replaces only the profile that it was made from. */
export const setProfile: Rule = {
  scope: 'users:write',
  needs: 'nip05Name',
  inWorkspace({ event, actor, vouched }, workspace) {
    const parsed = parseProfile(event);
    if (isRefusal(parsed)) return parsed;
    const current = workspace.holdings.at(Address.coordinate(Kind.profile, actor))?.id ?? '';
    if ((tagValue(event, 'base') ?? current) !== current) return PROFILE_CHANGED;
    const name = vouched?.nip05Name ?? null;
    return name !== null && (workspace.holderOfName(name) ?? actor) !== actor ? nameTaken(name) : { nip05Name: name };
  },
};

export const signalPresence: Rule = {
  scope: 'users:write',
  inWorkspace({ event }) {
    const status = parseWith(presenceSchema, event.content, 'presence');
    return isRefusal(status) ? status : {};
  },
};

export const keepForAll: Rule = { scope: 'users:write', inWorkspace: () => ({}) };

export const keepForAuthor: Rule = { scope: 'users:write', inWorkspace: ({ actor }) => ({ audience: actor }) };

export const markRead: Rule = {
  scope: 'messages:read',
  inWorkspace({ event, actor }) {
    const channelId = tagValue(event, 'd') ?? '';
    if (isUuid(channelId) && /^\d{1,9}$/.test(event.content)) {
      return { address: Address.readMarker(actor, channelId), audience: actor };
    }
    return refuse(
      'invalid_input',
      'malformed read marker',
      "Put the channel's id in a d tag, and a seq in the content",
    );
  },
};

export const mute: Rule = {
  scope: 'messages:read',
  inWorkspace({ event, actor }) {
    const topic = tagValue(event, 'd') ?? '';
    return isUuid(topic.replace(/:[0-9a-f]{64}$/, '')) && [MUTED, ''].includes(event.content)
      ? { address: Address.mute(actor, topic), audience: actor }
      : refuse(
          'invalid_input',
          'malformed mute',
          "Put the channel's id in a d tag, and muted or nothing in the content",
        );
  },
};

export const subscribeToPush: Rule = {
  scope: 'messages:read',
  inWorkspace({ event, actor }) {
    const device = parseWith(hex64Schema, tagValue(event, 'd'), 'd tag');
    if (isRefusal(device)) return device;
    const json = event.content ? parseJson(event.content, 'push subscription') : undefined;
    const target =
      json && (isRefusal(json) ? json : parseWith(pushSubscriptionSchema, json.value, 'push subscription'));
    return isRefusal(target) ? target : { address: Address.pushSubscription(actor, device), audience: actor };
  },
};

/** NIP-59. */
export const passGiftWrap: Rule = {
  scope: 'messages:write',
  inWorkspace({ event }) {
    const [recipient, ...others] = tagValues(event, 'p');
    if (others.length === 0 && hex64Schema.safeParse(recipient).success) return { audience: recipient };
    return refuse('invalid_input', 'a gift wrap needs exactly one p tag', "Put its recipient's pubkey in it");
  },
};
