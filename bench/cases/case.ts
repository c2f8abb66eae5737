import type { Relay } from '../../client/relay.ts';
import type { InputOf, OperationName, OutputOf } from '../../operations/catalogue.ts';
import type { RunBinding } from '../../protocol/harness.ts';
import type { Scene } from './scene.ts';

/** One call, which alone is timed. Whatever it needs has been made by the time that this is given. */
export interface Trial<Input = object, Output = Record<string, unknown>> {
  input: Input;
  /** The owner, by default. */
  as?: { client: { relay: Relay } };
  binding?: RunBinding;
  /** Whether the call has done its work, where a success would not show that by itself. */
  did?(output: Output): unknown;
  /** Takes back what would make the small workspace large, or get in the next trial's way. */
  after?(output: Output): Promise<unknown>;
}

export type Case<Tried = Trial> = (scene: Scene) => Tried | Promise<Tried>;

export type TrialOf<Name extends OperationName> = Trial<InputOf<Name>, OutputOf<Name>>;

/** For each operation one case, or several by name. */
export type Cases = { [Name in OperationName]?: Case<TrialOf<Name>> | Record<string, Case<TrialOf<Name>>> };

/** A page that the small workspace fills too, so that both give as much. */
export const PAGE = { limit: 3 };

export const isFull = (items: unknown[]): boolean => items.length === PAGE.limit;
