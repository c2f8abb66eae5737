import type { Ask, Ended, Notice } from '../../core/asks.ts';
import { concernsSender } from '../../core/mail.ts';
import { replyTarget } from '../../core/rules/message.ts';
import { conversationOfAsk } from '../../core/runs.ts';
import type { Briefing, Settled, ShownStatus } from '../../platform/object-apis.ts';
import { Address } from '../../protocol/addresses.ts';
import { draftAgentLine, type Ending } from '../../protocol/agent-lines.ts';
import { isInConversation } from '../../protocol/harness.ts';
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
    const last = asks.at(-1) as Ask;
    const context = timeline.latestOf(conversationOfAsk(last) === last.channelId ? undefined : last.threadId);
    const isRequest = (id: string): boolean =>
      asks.some(({ eventId, returned }) => (returned?.itemId ?? eventId) === id);
    return {
      channelName: roster.state?.name ?? '',
      messages,
      context: context.filter(({ event_id, mail }) => !isRequest(event_id) && mail?.trusted !== false),
    };
  }

  // The methods below write, so they run inside one of the journal's commits.

  /** Gives the number of the wake that tells the sender, if the ask is mail and its ending is news. */
  end(ended: Ended): number | undefined {
    const { ask, ending, keepsLease } = ended;
    if (this.endingOf(ask.id)) return undefined;
    const { leases, wakes, journal, log } = this.#room;
    this.#sql.exec('INSERT INTO endings VALUES (?, ?)', ask.id, JSON.stringify(ending));
    if (ending.run_id === ask.id && !keepsLease) leases.close(ask.id);
    const needs = ending.outcome === 'failed' || ending.outcome === 'refused' ? ask.asker.pubkey : undefined;
    if (ask.returned) {
      // The message at its place has a line of its own.
      const line = { type: 'notice', agent: ask.agent.pubkey, text: ending.text } as const;
      if (needs && (ending.run_id ?? ask.id) === ask.id)
        this.post({ address: Address.notice(ask.id), line, under: ask, needs });
      return undefined;
    }
    const [address, head] = [Address.askLine(ask.eventId, ask.agent.pubkey), log.head];
    this.#write(
      { address, line: { type: 'ask_ended', ...ending }, under: ask, needs },
      !this.#isAnsweredInSight(ask, ending),
    );
    if (!concernsSender(ended)) return undefined;
    if (log.head === head) journal.alarm.ringBy(Date.now());
    return wakes.addEnding(ended);
  }

  show({ runId, asks: all, status: { state, text, isListed } }: ShownStatus): void {
    const asks = all.filter(({ returned }) => !returned);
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
    return answer_event_id !== null && isInConversation(conversationOfAsk(ask), ask.channelId, root || answer_event_id);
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
