import { hostsIn } from '../protocol/hosts.ts';
import { type KeyPair, parsePublicKey, parseSecretKey } from '../protocol/keys.ts';
import { type Allowance, RATE_TABLE } from '../protocol/limits.ts';
import { isRefusal, type Outcome, type Refusal, refuse } from '../protocol/refusal.ts';
import type { Env } from './env.ts';

export interface Settings {
  owner: string;
  relayKey: KeyPair;
  openMembership: boolean;
  /** Each allowance a minute. Undefined when rate limits are off. */
  rates: Record<Allowance, number> | undefined;
  /** The names under which the relay may be reached. Empty allows any. */
  hosts: string[];
  /** The private hosts that workflows may call. */
  privateHosts: string[];
  gateways: number;
  /** How many objects the index is split over. */
  indexes: number;
}

const MOST_OBJECTS = 64;

function locked(variable: string, expected: string): Refusal {
  return refuse('locked', `this relay is locked: ${variable} must be ${expected}`, 'Its operator has to set it');
}

function parseRates(env: Env): Outcome<Record<Allowance, number>> {
  const rates: Record<string, number> = {};
  for (const [allowance, { value, variable }] of Object.entries(RATE_TABLE)) {
    const rate = Number(env[variable] || value);
    if (!Number.isInteger(rate) || rate < 1) return locked(variable, 'a whole number above 0');
    rates[allowance] = rate;
  }
  return rates as Record<Allowance, number>;
}

function parseCount(variable: string, text: string | undefined): Outcome<number> {
  const count = Number(text || 1);
  const fits = Number.isInteger(count) && count >= 1 && count <= MOST_OBJECTS;
  return fits ? count : locked(variable, `a whole number from 1 to ${MOST_OBJECTS}`);
}

function parseSettings(env: Env): Outcome<Settings> {
  const owner = parsePublicKey(env.SPROUT_OWNER ?? '');
  if (!owner) return locked('SPROUT_OWNER', "the owner's public key");
  const relayKey = parseSecretKey(env.SPROUT_RELAY_KEY ?? '');
  if (!relayKey) return locked('SPROUT_RELAY_KEY', "the relay's own secret key");
  const membership = env.SPROUT_MEMBERSHIP || 'invite';
  if (membership !== 'invite' && membership !== 'open') return locked('SPROUT_MEMBERSHIP', '"invite" or "open"');
  const rateLimits = env.SPROUT_RATE_LIMITS || 'on';
  if (rateLimits !== 'on' && rateLimits !== 'off') return locked('SPROUT_RATE_LIMITS', '"on" or "off"');
  const gateways = parseCount('SPROUT_GATEWAYS', env.SPROUT_GATEWAYS);
  if (isRefusal(gateways)) return gateways;
  const indexes = parseCount('SPROUT_INDEXES', env.SPROUT_INDEXES);
  if (isRefusal(indexes)) return indexes;
  const rates = rateLimits === 'on' ? parseRates(env) : undefined;
  if (isRefusal(rates)) return rates;
  const [hosts, privateHosts] = [hostsIn(env.SPROUT_HOSTS), hostsIn(env.SPROUT_PRIVATE_HOSTS)];
  return { owner, relayKey, openMembership: membership === 'open', rates, hosts, privateHosts, gateways, indexes };
}

// Deriving the relay's public key is too slow to repeat for each request.
const parsed = new WeakMap<Env, Outcome<Settings>>();

export function readSettings(env: Env): Outcome<Settings> {
  const settings = parsed.get(env) ?? parseSettings(env);
  parsed.set(env, settings);
  return settings;
}

/** For code that is reached only through the Worker's routes, which a locked relay refuses. */
export function settingsOf(env: Env): Settings {
  const settings = readSettings(env);
  if (isRefusal(settings)) throw new Error(settings.message);
  return settings;
}

export function gatewayNumbers(env: Env): number[] {
  return Array.from({ length: settingsOf(env).gateways }, (_, number) => number);
}
