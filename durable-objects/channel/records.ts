import { draftGroupState } from '../../core/channel-state.ts';
import { Address } from '../../protocol/addresses.ts';
import { type Draft, datedAfter, sign } from '../../protocol/event.ts';
import type { KeyPair } from '../../protocol/keys.ts';
import { draftSystemLine, type SystemLine } from '../../protocol/relay-events.ts';
import type { Annotations, EventLog } from '../log/event-log.ts';
import type { Roster } from './roster.ts';

/** What the relay itself writes into a channel's log. */
export class Records {
  readonly #log: EventLog;
  readonly #roster: Roster;
  readonly #relayKey: KeyPair;

  constructor(log: EventLog, roster: Roster, relayKey: KeyPair) {
    this.#log = log;
    this.#roster = roster;
    this.#relayKey = relayKey;
  }

  write(draft: Draft, annotations: Partial<Annotations> = {}): void {
    this.#log.append(sign(draft, this.#relayKey), { ...annotations, actor: this.#relayKey.pubkey });
  }

  writeLines(actor: string, lines: SystemLine[] = []): void {
    for (const line of lines) this.write(draftSystemLine(this.#roster.id, actor, line));
  }

  /** Replaces those of NIP-29's records that no longer hold. */
  refreshGroupState(): void {
    const { id, state } = this.#roster;
    if (!state || state.deleted) return;
    for (const draft of draftGroupState(state, this.#roster.members())) {
      const address = Address.coordinate(draft.kind, this.#relayKey.pubkey, id);
      const current = this.#log.byAddress(address);
      if (current?.json.includes(`"tags":${JSON.stringify(draft.tags)}`)) continue;
      this.write({ ...draft, created_at: datedAfter(current) }, { address });
    }
  }
}
