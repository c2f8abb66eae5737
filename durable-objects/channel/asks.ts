import type { Ask, Ended } from '../../core/asks.ts';
import { replyTarget } from '../../core/rules/message.ts';
import { conversationOfAsk } from '../../core/runs.ts';
import type { Briefing, Notice, Settled, ShownStatus } from '../../platform/object-apis.ts';
import { Address } from '../../protocol/addresses.ts';
import { draftAgentLine, type Ending } from '../../protocol/agent-lines.ts';
import { conversationOf } from '../../protocol/harness.ts';
import { isDmId } from '../../protocol/keys.ts';
import type { Room } from './room.ts';

export const ENDINGS_SCHEMA = 'CREATE TABLE endings (ask_id TEXT PRIMARY KEY, ending TEXT NOT NULL) WITHOUT ROWID;';

/** The channel's half of "every ask ends once, visibly": one ending for each ask, and the relay's line about it. */
export class Asks {
  readonly #sql: SqlStorage;
  readonly #room: Room;

  constructor(sql: SqlStorage, room: Room) {
    this.#sql = sql;
    this.#room = room;
  }

  endingOf(askId: string): Ending | undefined {
    const [row] = this.#sql.exec<{ ending: string }>('SELECT ending FROM endings WHERE ask_id = ?', askId);
    return row && JSON.parse(row.ending);
  }

  settled(asks: Ask[]): Settled {
    const ended = new Map<string, Ending>();
    for (const { id } of asks) {
      const ending = this.endingOf(id);
      if (ending) ended.set(id, ending);
    }
    const answerId = [...ended.values()].at(-1)?.answer_event_id;
    return { ended, answer: (answerId && this.#room.timeline.message(answerId)?.content) || null };
  }

  brief(asks: Ask[]): Briefing {
    const { roster, timeline } = this.#room;
    const messages = new Map(
      asks.flatMap(({ eventId }) => timeline.message(eventId) ?? []).map((each) => [each.event_id, each]),
    );
    const { channelId, threadId } = asks.at(-1) as Ask;
    const context = timeline.latestOf(isDmId(channelId) ? undefined : threadId);
    return {
      channelName: roster.state?.name ?? '',
      messages,
      context: context.filter(({ event_id }) => !messages.has(event_id)),
    };
  }

  // The methods below write, so they run inside one of the journal's commits.

  end({ ask, ending }: Ended): void {
    if (this.endingOf(ask.id)) return;
    this.#sql.exec('INSERT INTO endings VALUES (?, ?)', ask.id, JSON.stringify(ending));
    if (ending.run_id === ask.id) this.#room.leases.close(ask.id);
    const needs = ending.outcome === 'failed' || ending.outcome === 'refused' ? ask.asker.pubkey : undefined;
    const address = Address.askLine(ask.eventId, ask.agent.pubkey);
    this.#write(
      { address, line: { type: 'ask_ended', ...ending }, under: ask, needs },
      !this.#isAnsweredInSight(ask, ending),
    );
  }

  show({ runId, asks, status: { state, text, isListed } }: ShownStatus): void {
    for (const ask of asks.filter(({ id }) => !this.endingOf(id))) {
      const { eventId, agent } = ask;
      const line = {
        type: 'ask_status',
        state,
        agent: agent.pubkey,
        ask_event_id: eventId,
        run_id: runId,
        text,
      } as const;
      // One line in a conversation is enough.
      const isLastThere = ask === asks.findLast((each) => conversationOfAsk(each) === conversationOfAsk(ask));
      this.#write({ address: Address.askLine(eventId, agent.pubkey), line, under: ask }, isListed && isLastThere);
    }
  }

  post(notice: Notice): void {
    this.#write(notice, true);
  }

  /** Such an answer speaks for itself, so its line is for clients to read and not for a thread to show. */
  #isAnsweredInSight(ask: Ask, { answer_event_id }: Ending): boolean {
    const root = answer_event_id && this.#room.log.placeOf(answer_event_id)?.root;
    return (
      answer_event_id !== null && conversationOf(ask.channelId, root || answer_event_id) === conversationOfAsk(ask)
    );
  }

  #write({ address, line, under: ask, needs }: Notice, isListed: boolean): void {
    const { id, log, records, roster } = this.#room;
    if (roster.state?.deleted) return;
    const listing = isListed ? (ask && !isDmId(id) ? 'reply' : 'top') : null;
    const current = log.byAddress(address);
    if (current?.listing === listing && JSON.parse(current.json).content === JSON.stringify(line)) return;
    const place = ask && (log.placeOf(ask.eventId) ?? { parent: null, root: ask.threadId, depth: 0 });
    const target = ask && place && replyTarget(ask.eventId, place);
    const depth = place ? (target?.parent === ask?.eventId ? place.depth + 1 : 1) : 0;
    records.write(draftAgentLine(id, line, target, needs), { address, listing, ...target, depth });
  }
}
