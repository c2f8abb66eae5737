import type { z } from 'zod';
import { checkScope, type Identity, type Scope } from '../protocol/identity.ts';
import { isRefusal, type Outcome, parseWith, type Refusal, refuse } from '../protocol/refusal.ts';
import type { Ports, SigningPorts } from './ports.ts';

export interface Route {
  method: 'GET' | 'POST' | 'PUT' | 'DELETE';
  /** Under `/api`. A `:name` segment is the input field of that name. */
  path: string;
  /** With 204, REST sends no body, and the output is `{ok: true}`. */
  status?: 201 | 202 | 204;
}

interface Definition<Name extends string, Input extends z.ZodObject, Output extends z.ZodObject, Uses> {
  name: Name;
  /** Read by models and people alike: short and exact. */
  description: string;
  input: Input;
  output: Output;
  /** Null lets every identity call it. */
  scope: Scope | null;
  peopleOnly?: true;
  agentsOnly?: true;
  /** A key that is no member yet may call it. */
  strangersToo?: true;
  /** It spends no allowance of calls. Operations that sign never do: their event's kind decides what they spend. */
  unmetered?: true;
  /** Where it is offered besides REST and the client. The default is as a tool and as a command. */
  offeredAs?: readonly ('tool' | 'command' | 'built-in tool')[];
  /** It is not offered to a script, nor to anything else that calls from inside a run. */
  outsideRunsOnly?: true;
  route: Route;
  /** It changes nothing, although its route is not a GET. */
  readOnly?: true;
  /** The output field that holds a list. REST sends it as a bare array, unless it is `wrapped`. */
  list?: keyof z.output<Output> & string;
  wrapped?: true;
  /** The CLI's words for it. The default is its name. */
  command?: [name: string] | [group: string, verb: string];
  /** The input fields that the CLI takes by position. */
  positional?: (keyof z.output<Input> & string)[];
  /** The fields of the list's items that the CLI shows as a table. Without them, the items are messages. */
  columns?: string[];
  handler(input: z.output<Input>, ports: Uses): Promise<Outcome<z.output<Output>>>;
}

export type Operation = Definition<string, z.ZodObject, z.ZodObject, Ports> & { signs: boolean };

export function operation<const Name extends string, Input extends z.ZodObject, Output extends z.ZodObject>(
  definition: Definition<Name, Input, Output, Ports>,
) {
  return { ...definition, signs: false };
}

/** An operation that becomes an event. A client that holds its key runs the handler itself and signs locally. */
export function signedOperation<const Name extends string, Input extends z.ZodObject, Output extends z.ZodObject>(
  definition: Definition<Name, Input, Output, SigningPorts>,
) {
  return { ...definition, signs: true };
}

export function isOfferedAs(operation: Operation, form: 'tool' | 'command'): boolean {
  return operation.offeredAs?.includes(form) ?? true;
}

/** Sprout's own agent has some tools that other agents have no use for. */
export const isToolOf = (operation: Operation, isBuiltIn: boolean): boolean =>
  isOfferedAs(operation, 'tool') || (isBuiltIn && Boolean(operation.offeredAs?.includes('built-in tool')));

export const isOfferedInRuns = (operation: Operation): boolean =>
  isToolOf(operation, true) && !operation.peopleOnly && !operation.outsideRunsOnly;

export const takesKey = ({ input }: Operation): boolean => 'idempotency_key' in input.shape;

export const isReadOnly = ({ readOnly, route }: Operation): boolean => readOnly ?? route.method === 'GET';

export function bareListOf({ list, wrapped }: Pick<Operation, 'list' | 'wrapped'>): string | undefined {
  return wrapped ? undefined : list;
}

export function commandOf({ command, name }: Operation): string[] {
  return command ?? [name.replaceAll('_', '-')];
}

export function checkCaller(operation: Operation, caller: Identity): Refusal | undefined {
  if (operation.peopleOnly && caller.type !== 'person') {
    return refuse('forbidden', `only people can call ${operation.name}`, 'Ask your owner to do it');
  }
  if (operation.agentsOnly && caller.type !== 'agent') {
    return refuse(
      'forbidden',
      `only agents can call ${operation.name}`,
      "Mention an agent instead, or use an agent's credential",
    );
  }
  return operation.scope ? checkScope(caller, operation.scope) : undefined;
}

/** Models and generated clients send null for a field that they mean to leave out. */
export function parseInput(operation: Operation, input: object): Outcome<Record<string, unknown>> {
  const given = Object.fromEntries(Object.entries(input).filter(([, value]) => value !== null));
  return parseWith(operation.input, given, `input for ${operation.name}`);
}

/** The one way in, for every interface of the relay. */
export async function invoke(
  operation: Operation,
  input: object,
  ports: Ports,
): Promise<Outcome<Record<string, unknown>>> {
  const parsed = checkCaller(operation, ports.caller) ?? parseInput(operation, input);
  return isRefusal(parsed) ? parsed : operation.handler(parsed, ports);
}
