import type {
  PermissionOption,
  RequestPermissionRequest,
  RequestPermissionResponse,
  ToolCallUpdate,
} from '@agentclientprotocol/sdk';
import type { CallContext } from '../../agent/tools.ts';
import { unlessAborted } from '../../protocol/patience.ts';
import { type Refusal, refuse } from '../../protocol/refusal.ts';

const OPTIONS: PermissionOption[] = [
  { optionId: 'allow_once', kind: 'allow_once', name: 'Allow' },
  { optionId: 'allow_always', kind: 'allow_always', name: 'Allow for this session' },
  { optionId: 'reject_once', kind: 'reject_once', name: 'Deny' },
];

const DENIED = refuse(
  'forbidden',
  'permission for this call was denied',
  'Do not try another way to the same end, and say what you could not do',
);

export type Ask = (request: Omit<RequestPermissionRequest, 'sessionId'>) => Promise<RequestPermissionResponse>;

/** Asks one session's client, one question at a time. */
export class Permissions {
  readonly #ask: Ask;
  readonly #always = new Set<string>();
  #latest: Promise<unknown> = Promise.resolve();

  constructor(ask: Ask) {
    this.#ask = ask;
  }

  /** `scope` is what a grant for the session covers. */
  check(
    scope: string,
    { key, signal }: CallContext,
    details: Partial<ToolCallUpdate> = {},
  ): Promise<Refusal | undefined> {
    const checked = this.#latest.then(async () => {
      signal.throwIfAborted();
      if (this.#always.has(scope)) return undefined;
      const answer = await unlessAborted(
        this.#ask({ toolCall: { ...details, toolCallId: key }, options: OPTIONS }),
        signal,
      );
      const choice = answer.outcome.outcome === 'selected' ? answer.outcome.optionId : '';
      if (choice === 'allow_always') this.#always.add(scope);
      return choice === 'allow_once' || choice === 'allow_always' ? undefined : DENIED;
    });
    this.#latest = checked.catch(() => {});
    return checked;
  }
}
