import { gistOf } from '../../protocol/gist.ts';
import type { StepOutput } from '../../protocol/workflows.ts';

/** What a template or a condition can name. */
export interface Scope {
  trigger: Record<string, string>;
  steps: Record<string, { output: StepOutput }>;
  secrets?: Record<string, string>;
}

export const EVENT_FIELDS = ['text', 'author', 'channel_id', 'timestamp', 'emoji', 'message_id'] as const;

/** What the completion of a run adds to those. */
export const RUN_FIELDS = ['run_id', 'run_agent', 'run_status', 'run_title'] as const;

export type EventFields = Record<(typeof EVENT_FIELDS)[number], string>;

export const BLANK_EVENT = Object.fromEntries(EVENT_FIELDS.map((field) => [field, ''])) as EventFields;

/** The top-level keys of a webhook's body or of a caller's inputs, and as `payload` all of it. */
export const fieldsOf = (json: object): Record<string, string> =>
  Object.fromEntries(
    Object.entries({ payload: json, ...json }).map(([name, value]) => [
      name,
      typeof value === 'string' ? value : JSON.stringify(value),
    ]),
  );

/** A fault of the workflow or of its values, as opposed to one of the relay. */
export class ValueError extends Error {}

export function blamingValues<Result>(work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw new ValueError(gistOf(error));
  }
}
