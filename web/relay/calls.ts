import type { Signer } from '../../client/relay.ts';
import { type CallOptions, callRest, type Routed } from '../../client/rest.ts';
import { callSigning } from '../../client/signing.ts';
import { setCanvas } from '../../operations/canvas.ts';
import type { InputOf, OperationName, OutputOf } from '../../operations/catalogue.ts';
import * as channels from '../../operations/channels.ts';
import * as dms from '../../operations/dms.ts';
import { markRead } from '../../operations/feed.ts';
import * as marks from '../../operations/marks.ts';
import * as members from '../../operations/members.ts';
import * as notifications from '../../operations/notifications.ts';
import { type Operation, parseInput } from '../../operations/operation.ts';
import * as people from '../../operations/people.ts';
import * as posting from '../../operations/posting.ts';
import { patiently } from '../../protocol/patience.ts';
import { isRefusal, type Outcome, type Refusal, refusalText } from '../../protocol/refusal.ts';
import { type Account, account } from './account.ts';
import { Session } from './session.ts';

/** From the catalogue, when the client is built. */
declare const ROUTES: Record<OperationName, Routed>;

const routes = ROUTES;

const SIGNING = new Map(
  [{ setCanvas, markRead }, channels, dms, marks, members, notifications, people, posting]
    .flatMap((module) => Object.values(module) as Operation[])
    .flatMap((operation) => (operation.signs ? [[operation.name, operation] as const] : [])),
);

/** Only a page that is signed in uses it. */
export const session = new Session(account ?? ({ pubkey: '' } satisfies Account));

export interface Options extends CallOptions {
  as?: Session;
  signer?: Signer;
}

export class Refused extends Error {
  readonly refusal: Refusal;

  constructor(refusal: Refusal) {
    const isUnreachable = refusal.refused === 'unavailable' && refusal.hint.includes('SPROUT_RELAY_URL');
    const text = isUnreachable ? 'The relay cannot be reached. Check your connection.' : refusalText(refusal);
    super(text.replace(/^(malformed input for \w+: )?(.)/, (_all, _lead, first: string) => first.toUpperCase()));
    this.refusal = refusal;
  }
}

export function orThrow<Result>(outcome: Outcome<Result>): Result {
  if (isRefusal(outcome)) throw new Refused(outcome);
  return outcome;
}

export async function attempt<Name extends OperationName>(
  name: Name,
  input: InputOf<Name>,
  { as = session, signer = as.signer, ...options }: Options = {},
): Promise<Outcome<OutputOf<Name>>> {
  const relay = await as.ready();
  if (isRefusal(relay)) return relay;
  const signing = SIGNING.get(name);
  const fields = signing ? parseInput(signing, input) : (input as Record<string, unknown>);
  if (isRefusal(fields)) return fields;
  const outcome = signing
    ? callSigning(relay, signer, signing, fields, options)
    : patiently(() => callRest(relay, routes[name], fields, options), options);
  return outcome as Promise<Outcome<OutputOf<Name>>>;
}

export async function call<Name extends OperationName>(
  name: Name,
  input: InputOf<Name>,
  options?: Options,
): Promise<OutputOf<Name>> {
  return orThrow(await attempt(name, input, options));
}
