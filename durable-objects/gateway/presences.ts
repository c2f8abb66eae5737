import type { PresenceNote } from '../../platform/object-apis.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { Presence } from '../../protocol/profiles.ts';

/** Presence is never stored. A gateway remembers it, because a gateway is awake anyway while people are there. */
export class Presences {
  readonly #notes = new Map<string, PresenceNote & { expiry: ReturnType<typeof setTimeout> }>();

  note(pubkey: string, status: Presence): void {
    this.forget(pubkey);
    // The timer also keeps this object in memory for a caller that holds no socket.
    const expiry = setTimeout(() => this.#notes.delete(pubkey), LIMITS.presenceSeconds * 1000);
    this.#notes.set(pubkey, { status, at: Date.now(), expiry });
  }

  forget(pubkey: string): void {
    const note = this.#notes.get(pubkey);
    if (note) clearTimeout(note.expiry);
    this.#notes.delete(pubkey);
  }

  of(pubkeys: string[]): [string, PresenceNote][] {
    return pubkeys.flatMap((pubkey) => {
      const note = this.#notes.get(pubkey);
      return note ? [[pubkey, { status: note.status, at: note.at }] as [string, PresenceNote]] : [];
    });
  }
}
