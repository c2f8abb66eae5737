import { findOperation, type TurnClient } from '../../../operations/catalogue.ts';
import type { Operation } from '../../../operations/operation.ts';
import { authenticateKey } from '../../../platform/authenticate.ts';
import { findPersona } from '../../../platform/d1/agents.ts';
import { findHosted, type Hosted } from '../../../platform/d1/hostings.ts';
import type { Env } from '../../../platform/env.ts';
import { logFault } from '../../../platform/log.ts';
import type { Objects } from '../../../platform/objects.ts';
import { queuedRunners } from '../../../platform/runners.ts';
import type { RunBinding } from '../../../protocol/harness.ts';
import type { Identity } from '../../../protocol/identity.ts';
import { isRefusal, type Outcome, RELAY_FAULT } from '../../../protocol/refusal.ts';
import { invokeInRun } from '../catalogue.ts';

export interface HostParts {
  agent: string;
  env: Env;
  objects: Objects;
  storage: DurableObjectStorage;
}

/** A hosted agent as its owner has set it up, and its way to the catalogue. */
export interface Setup extends Hosted {
  identity: Identity;
  persona: string | null;
  client: TurnClient;
  invoke(operation: Operation, input: object, binding: RunBinding): Promise<Outcome<Record<string, unknown>>>;
}

/** Undefined if the agent has been removed. */
export async function readSetup({ agent, env, objects }: HostParts): Promise<Setup | undefined> {
  const [hosted, known, persona] = await Promise.all([
    findHosted(env, agent),
    authenticateKey(env, agent, false),
    findPersona(env, agent),
  ]);
  if (!hosted || isRefusal(known)) return undefined;
  const { secretKey, relayUrl } = hosted.secrets;
  const caller = {
    ...known,
    token: { id: 'hosted', key: () => ({ pubkey: agent, secret: Uint8Array.fromHex(secretKey) }) },
  };
  const invoke: Setup['invoke'] = (operation, input, binding) =>
    invokeInRun({ env, objects, runners: queuedRunners(env), caller, binding }, relayUrl, operation, input).catch(
      (error: unknown) => {
        logFault("serving a hosted agent's call", error, { tool: operation.name });
        return RELAY_FAULT;
      },
    );
  const client = { call: (name, input, { binding }) => invoke(findOperation(name), input, binding) } as TurnClient;
  return { ...hosted, identity: known.identity, persona, client, invoke };
}
