import type { Scope } from '../../protocol/identity.ts';
import type { Cause } from '../../protocol/views.ts';
import type { Ask, Awaiting } from '../asks.ts';
import type { Definition, EventTrigger } from './definition.ts';

/** A workflow as D1 keeps it. A trigger is a workflow of one step, which the relay writes from its terms. */
export interface Workflow {
  id: string;
  form: 'workflow' | 'trigger';
  author: string;
  channel_id: string;
  name: string;
  /** YAML, or a trigger's terms as JSON. */
  source: string;
  definition: Definition;
  /** Both its author and an owner of its channel can turn it off. */
  is_enabled: boolean;
  /** The channel whose events it listens to, or last listened to. */
  watched_id: string;
  secret_hash: string | null;
  /** When its schedule was last set or switched on, in milliseconds. */
  scheduled_at: number;
  revision: number;
  created_at: number;
  updated_at: number;
}

/** What a channel needs to match its events, for a workflow or for a script that waits. */
export interface Watch {
  /** Of the workflow, or of the wait. */
  id: string;
  author: string;
  trigger: EventTrigger;
  /** Only this identity's events match. */
  by?: string;
  /** The agent that a trigger starts. What it writes, and what asks it anyway, does not match. */
  agent?: string;
  awaitedBy?: Awaiting;
}

/** One occasion on which a workflow is to run. */
export interface Firing {
  /** Of its run. It is derived from the occasion, so that a repeated firing is one run. */
  id: string;
  workflowId: string;
  fields: Record<string, string>;
  /** Without one, the run is rooted at the workflow's author. */
  cause?: Cause;
  /** The message that it is about. */
  message?: Pick<Ask, 'channelId' | 'eventId' | 'threadId'>;
  /** Where its fields come from, if its workflow does not name that channel. */
  heardIn?: string;
}

/** Those that a run may touch, apart from DMs. */
export function channelsOf({ channel_id, watched_id, definition }: Workflow): string[] {
  const named = definition.steps.flatMap((step) => ('channel_id' in step && step.channel_id) || []);
  return [...new Set([channel_id, watched_id, ...named])];
}

export const approvalTokenOf = (runner: string, stepId: string): string => `${runner}.${stepId}`;

/** A credential must not get more done through a workflow than it could do itself. */
export function scopesNeededBy({ steps }: Definition): Scope[] {
  const setsTopic = steps.some(({ action }) => action === 'set_channel_topic');
  return ['messages:read', 'messages:write', ...(setsTopic ? (['channels:write'] as const) : [])];
}

/** A run by hand passes no filter and needs no webhook's secret, so only the author may start one where those guard something. */
export function isOpenToOthers({ trigger, steps }: Definition): boolean {
  const hasFilter = 'filter' in trigger && trigger.filter !== undefined;
  const reachesOut = steps.some(({ action }) => action === 'call_webhook' || action === 'signal_run');
  return trigger.on === 'manual' || !(hasFilter || reachesOut);
}
