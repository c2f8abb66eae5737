import { agentLineOf, type Ending, endingOf } from '../protocol/agent-lines.ts';
import { tagValue } from '../protocol/event.ts';
import { type Outcome, refuse } from '../protocol/refusal.ts';
import type { Receipt } from '../protocol/views.ts';
import { followChannel } from './follow-channel.ts';
import type { Relay } from './relay.ts';

export interface Waiting {
  giveUp?: AbortSignal;
  /** Hears what the relay says of the ask until it ends. */
  onStatus?(text: string): void;
}

export interface Reply extends Ending {
  /** The answer's text, if there is an answer. */
  answer: string | null;
}

/** Waits until an agent that a message mentioned has answered it, or the relay has said why it will not. */
export async function awaitEnding(
  relay: Relay,
  ask: Receipt,
  agent: string,
  { giveUp, onStatus }: Waiting = {},
): Promise<Outcome<Reply>> {
  const done = new AbortController();
  const posts = new Map<string | null, string>();
  let reply: Reply | undefined;
  const refusal = await followChannel(relay, {
    channelId: ask.channel_id ?? '',
    after: ask.seq,
    signal: giveUp ? AbortSignal.any([done.signal, giveUp]) : done.signal,
    onEntry({ event }) {
      // The answer can be in another thread, if its run took several asks.
      if (event.pubkey === agent || tagValue(event, 'actor') === agent) posts.set(event.id, event.content);
      const line = agentLineOf(event);
      if (line?.type === 'ask_status' && line.ask_event_id === ask.event_id && line.agent === agent)
        onStatus?.(line.text);
      const ending = endingOf(event);
      if (ending?.ask_event_id !== ask.event_id || ending.agent !== agent) return;
      reply = { ...ending, answer: posts.get(ending.answer_event_id) ?? null };
      done.abort();
    },
  });
  return (
    reply ?? refusal ?? refuse('unavailable', 'there was no answer in time', 'The request stays open; see list_runs')
  );
}
