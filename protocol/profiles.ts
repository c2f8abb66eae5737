import { z } from 'zod';
import type { Draft } from './event.ts';
import { LIMITS } from './limits.ts';
import { isRefusal, type Outcome, parseJson, parseWith } from './refusal.ts';

const name = z.string().max(LIMITS.displayNameLength).nullish();
const text = z.string().max(LIMITS.profileTextLength).nullish();
const profileContentSchema = z.looseObject({ name, display_name: name, nip05: name, picture: text, about: text });

/** The content of kind 0. Fields that other clients add are kept. */
export type ProfileContent = z.infer<typeof profileContentSchema>;

/** Boxed, so that no profile can pass for a refusal. */
export function parseProfile(event: Pick<Draft, 'content'>): Outcome<{ profile: ProfileContent }> {
  const json = parseJson(event.content, 'profile');
  return isRefusal(json)
    ? json
    : parseWith(z.object({ profile: profileContentSchema }), { profile: json.value }, 'event');
}

const canonicalDomain = (domain: string): string => domain.replace(/:\d+$/, '').replace(/^localhost$/, '127.0.0.1');

/** The name in a NIP-05 address, if the address is well formed and at this relay's host. */
export function localName(address: string | null | undefined, host: string): string | undefined {
  const [, local, domain = ''] = /^([a-z0-9._-]+)@(\S+)$/.exec(address?.trim().toLowerCase() ?? '') ?? [];
  // "_" would stand for the domain itself.
  return local !== '_' && canonicalDomain(domain) === canonicalDomain(host) ? local : undefined;
}

export const presenceSchema = z.enum(['online', 'away', 'offline']);
export type Presence = z.infer<typeof presenceSchema>;
