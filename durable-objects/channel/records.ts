import { draftGroupState } from '../../core/channel-state.ts';
import type { WorkflowNews } from '../../platform/object-apis.ts';
import { Address } from '../../protocol/addresses.ts';
import { draftInChannel } from '../../protocol/channel-events.ts';
import { type Draft, datedAfter, sign } from '../../protocol/event.ts';
import type { KeyPair } from '../../protocol/keys.ts';
import { Kind } from '../../protocol/kinds.ts';
import { draftSystemLine, onBehalfOf, type SystemLine } from '../../protocol/relay-events.ts';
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

  /** Without `record`, it erases the one that the channel has. */
  writeWorkflow(workflowId: string, record: WorkflowNews['record']): void {
    const { id, state } = this.#roster;
    const address = Address.workflow(workflowId);
    const current = this.#log.byAddress(address);
    if (state?.deleted) return;
    if (record) {
      const draft = onBehalfOf(draftInChannel(Kind.workflow, id, [['d', workflowId]], record.source), record.author);
      this.write({ ...draft, created_at: datedAfter(current) }, { address });
    } else if (current) {
      this.write(draftInChannel(Kind.deletion, id, [['e', current.id]]), { target: address });
    }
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
