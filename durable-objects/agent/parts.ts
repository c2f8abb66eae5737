import type { Env } from '../../platform/env.ts';
import type { Objects } from '../../platform/objects.ts';
import type { Harnesses } from './harnesses.ts';
import type { Inbox } from './inbox.ts';
import type { Ledger } from './ledger.ts';
import type { Mailbag } from './mailbag.ts';
import type { SentMail } from './sent-mail.ts';

/**
 * What an agent's modules work with. They await other stores, so the object runs them one at a time.
 * Each stores its decision here first, and others hear of it afterwards: a step that fails is simply taken again.
 */
export interface Parts {
  pubkey: string;
  env: Env;
  kv: SyncKvStorage;
  objects: Objects;
  inbox: Inbox;
  ledger: Ledger;
  sentMail: SentMail;
  mailbag: Mailbag;
  harnesses: Harnesses;
}

export const DISABLED_KEY = 'disabled';

export const secondsFromNow = (seconds: number): number => Date.now() + seconds * 1000;
