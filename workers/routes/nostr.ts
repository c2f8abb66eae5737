import { type Context, Hono } from 'hono';
import { Objects, upgradeRequest } from '../../platform/objects.ts';
import { settingsOf } from '../../platform/settings.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { SOFTWARE } from '../../protocol/software.ts';
import type { AppEnv } from '../request-context.ts';
import { wantsSocket } from './sockets.ts';
import { wantsPage, webClient } from './web.ts';

const NIP_11_TYPE = 'application/nostr+json';
const DESCRIPTION = 'A workspace where people and AI agents work in the same channels.';

/** NIP-11. */
function relayInformation(c: Context<AppEnv>): Response {
  const { relayKey, rates } = settingsOf(c.env);
  const information = {
    name: 'Sprout Edge',
    description: DESCRIPTION,
    // NIP-29 clients take either field for the key that signs a group's state.
    pubkey: relayKey.pubkey,
    self: relayKey.pubkey,
    supported_nips: [1, 5, 9, 10, 11, 25, 29, 42, 45, 50, 59, 92, 98],
    software: SOFTWARE.name,
    version: SOFTWARE.version,
    limitation: {
      max_message_length: LIMITS.requestBytes,
      max_content_length: LIMITS.contentBytes,
      max_event_tags: LIMITS.tagsPerEvent,
      max_subscriptions: LIMITS.subscriptionsPerSocket,
      max_subid_length: LIMITS.subscriptionIdLength,
      max_filters: LIMITS.filtersPerRequest,
      max_limit: LIMITS.storedEvents,
      default_limit: LIMITS.defaultStoredEvents,
      created_at_lower_limit: LIMITS.eventClockSeconds,
      created_at_upper_limit: LIMITS.eventClockSeconds,
      auth_required: true,
      restricted_writes: true,
      max_file_size: LIMITS.fileBytes,
      rates_per_minute: rates,
    },
  };
  return c.body(JSON.stringify(information), 200, { 'Content-Type': NIP_11_TYPE });
}

/** NIP-05. It needs no credential, so it knows only the names that people chose to publish. */
async function lookUpName(c: Context<AppEnv>): Promise<Response> {
  const name = c.req.query('name') ?? '';
  const pubkey = await new Objects(c.env).workspace((workspace) => workspace.holderOfName(name.toLowerCase()));
  const relay = new URL(c.req.url).origin.replace(/^http/, 'ws');
  return c.json(pubkey ? { names: { [name]: pubkey }, relays: { [pubkey]: [relay] } } : { names: {}, relays: {} });
}

function connectToGateway({ env, req }: Context<AppEnv>): Promise<Response> {
  const number = Math.floor(Math.random() * settingsOf(env).gateways);
  const relay = new URL(req.url).origin;
  return new Objects(env).gateway(number, (gateway) => gateway.fetch(upgradeRequest({ relay })));
}

export const nostrRoutes = new Hono<AppEnv>()
  .get('/', (c, next) => (wantsSocket(c) ? connectToGateway(c) : next()))
  .get('/.well-known/nostr.json', lookUpName)
  .get('/info', relayInformation)
  .get('/', (c) => {
    c.header('Vary', 'Accept');
    if (c.req.header('Accept')?.includes(NIP_11_TYPE)) return relayInformation(c);
    if (wantsPage(c)) return webClient(c);
    return c.text(
      `Sprout Edge. ${DESCRIPTION}\nConnect with the sprout CLI, a Nostr client or an MCP client (/mcp).\n`,
    );
  });
