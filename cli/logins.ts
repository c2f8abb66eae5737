import { join } from 'node:path';
import { nsecEncode } from 'nostr-tools/nip19';
import { z } from 'zod';
import type { Relay } from '../client/relay.ts';
import { badSetting, type OwnCredential, parseCredential } from '../client/settings.ts';
import { isRefusal, type Outcome, type Refusal } from '../protocol/refusal.ts';
import { configDir } from './paths.ts';
import { readPrivateJson, writePrivateJson } from './private-file.ts';

/** The latest comes first. A secret is an nsec or a token. */
const loginsSchema = z.array(z.object({ url: z.string(), secret: z.string() }));

type Logins = z.infer<typeof loginsSchema>;

const DAMAGED = 'Delete the file, and use "sprout login" again';

export const loginsPath = (): string => join(configDir(), 'logins.json');

const onLoopback = (url: string): string => url.replace(/\/\/localhost(?=:|$)/, '//127.0.0.1');

export const isSameRelay = (one: string, other: string): boolean => onLoopback(one) === onLoopback(other);

const readLogins = (): Outcome<Logins> => readPrivateJson(loginsPath(), loginsSchema, DAMAGED) ?? [];

const loginAmong = (logins: Logins, url: string | undefined): Logins[number] | undefined =>
  logins.find((login) => url === undefined || isSameRelay(login.url, url));

function writeLogins(logins: Logins): Refusal | undefined {
  try {
    writePrivateJson(loginsPath(), logins);
    return undefined;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    return badSetting(`cannot write ${loginsPath()} (${code})`, 'Set XDG_CONFIG_HOME to a folder of your own');
  }
}

/** The login for this relay, or with no URL the latest. */
export function findLogin(url: string | undefined): Outcome<Relay> | undefined {
  const logins = readLogins();
  if (isRefusal(logins)) return logins;
  const login = loginAmong(logins, url);
  if (!login) return undefined;
  const credential = parseCredential(login.secret);
  return credential ? { url: login.url, credential } : badSetting(`${loginsPath()} holds a bad secret`, DAMAGED);
}

export function saveLogin(url: string, credential: OwnCredential): Refusal | undefined {
  const logins = readLogins();
  if (isRefusal(logins)) return logins;
  const secret = 'key' in credential ? nsecEncode(credential.key.secret) : credential.token;
  return writeLogins([{ url, secret }, ...logins.filter((login) => !isSameRelay(login.url, url))]);
}

/** Gives the URL of the login that it removed, if there was one. */
export function forgetLogin(url: string | undefined): Outcome<string> | undefined {
  const logins = readLogins();
  if (isRefusal(logins)) return logins;
  const login = loginAmong(logins, url);
  return login && (writeLogins(logins.filter((other) => other !== login)) ?? login.url);
}
