import { DurableObject } from 'cloudflare:workers';
import type { Env } from '../../platform/env.ts';
import type { GatewayApi, PresenceNote } from '../../platform/object-apis.ts';
import { refusalResponse } from '../../platform/refusal-response.ts';
import type { Presence } from '../../protocol/profiles.ts';
import { RELAY_FAULT } from '../../protocol/refusal.ts';
import { socketPair, upgraded } from '../shared/sockets.ts';
import { Connection } from './connection.ts';
import { Hub } from './hub.ts';
import { Presences } from './presences.ts';

/** Gives Nostr clients one socket for all channels. It stores nothing, and stays awake while it has a client. */
export class Gateway extends DurableObject<Env> implements GatewayApi {
  readonly #presences = new Presences();
  #hub: Hub | undefined;

  override async fetch(request: Request): Promise<Response> {
    if (!this.#hub || this.#hub.closed) this.#hub = new Hub(this.env, this.#presences);
    const hub = this.#hub;
    // A client that authenticated before the link was live could miss its own revocation.
    if (!(await hub.pool.workspace.live) || hub.closed) return refusalResponse(RELAY_FAULT);
    const { client, server } = socketPair();
    hub.join(new Connection(server, new URL(request.url).searchParams.get('relay') ?? '', hub));
    return upgraded(client);
  }

  notePresence(pubkey: string, status: Presence): void {
    this.#presences.note(pubkey, status);
  }

  presenceOf(pubkeys: string[]): [string, PresenceNote][] {
    return this.#presences.of(pubkeys);
  }

  async awaitWorkspace(seq: number): Promise<void> {
    await this.#hub?.pool.workspace.reached(seq);
  }
}
