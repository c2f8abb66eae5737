import { evictDurableObject, runDurableObjectAlarm, runInDurableObject } from 'cloudflare:test';
import { env, exports } from 'cloudflare:workers';
import { expect, onTestFinished, vi } from 'vitest';
import { SproutClient } from '../../client/client.ts';
import { partName, partOf } from '../../platform/index/parts.ts';
import { settingsOf } from '../../platform/settings.ts';
import { HARNESS_PATH } from '../../protocol/harness.ts';
import { parseSecretKey } from '../../protocol/keys.ts';
import { isRefusal } from '../../protocol/refusal.ts';
import { Frames, NostrSocket } from './nostr-socket.ts';

const ORIGIN = 'http://relay.test';

// Tests share the Worker's isolate, so the typed client can call the Worker directly.
globalThis.fetch = (...request) => exports.default.fetch(...request);

async function openSocket(path, headers = {}) {
  const { webSocket } = await fetch(ORIGIN + path, { headers: { Upgrade: 'websocket', ...headers } });
  onTestFinished(() => webSocket.readyState === WebSocket.OPEN && webSocket.close());
  return webSocket;
}

/** A harness's socket with the test in the harness's place. */
class HarnessSocket extends Frames {
  instance = crypto.randomUUID();

  next(wanted) {
    return this.take(({ type }) => type === wanted);
  }

  /** Takes the next offer and confirms it. */
  async offer() {
    const offer = await this.next('offer');
    this.send({ type: 'renew', holding: [offer.lease] });
    await this.synced();
    return offer;
  }

  /** Frames are handled in order, and a renewal of no run is always answered. */
  async synced() {
    const lease = { run_id: crypto.randomUUID(), number: 1 };
    this.send({ type: 'renew', holding: [lease] });
    await this.take((frame) => frame.type === 'lost' && frame.lease.run_id === lease.run_id);
  }
}

function memberOf(identity, credential) {
  const client = new SproutClient({ url: ORIGIN, credential });
  const headers = { Authorization: `Bearer ${identity.token}` };
  const member = {
    ...identity,
    key: parseSecretKey(identity.nsec),
    client,
    async call(name, input = {}, options = {}) {
      const outcome = await client.call(name, input, options);
      if (isRefusal(outcome)) throw new Error(`refused (${outcome.refused}): ${outcome.message}`);
      return outcome;
    },
    /** The status and the body of a POST to Buzz's bridge. */
    async bridge(path, body) {
      const response = await fetch(ORIGIN + path, { method: 'POST', headers, body: JSON.stringify(body) });
      return { status: response.status, body: await response.json() };
    },
    withToken: (token) => memberOf({ ...identity, token }, { token }),
    async mint(options) {
      const minted = await member.call('mint_token', { name: crypto.randomUUID(), ...options });
      return memberOf(minted, { token: minted.token });
    },
    channel: (options) => member.call('create_channel', { name: crypto.randomUUID(), ...options }),
    post: (channel, content, more) => member.call('send_message', { channel_id: channel.id, content, ...more }),
    replies: async ({ channel_id, event_id }) => (await member.call('get_thread', { channel_id, event_id })).replies,
    async nostr() {
      const client = new NostrSocket(await openSocket('/'));
      client.socket.accept();
      return client.greet(ORIGIN, member.key);
    },
    async link(channel, after) {
      const link = new Frames(await openSocket(`/api/channels/${channel.id}/live?after=${after}`, headers));
      link.socket.accept();
      return link;
    },
    async harness({ instance, ...terms } = {}) {
      const harness = new HarnessSocket(await openSocket(HARNESS_PATH, headers));
      harness.instance = instance ?? harness.instance;
      harness.socket.accept();
      harness.send({ type: 'ready', instance: harness.instance, holding: [], ...terms });
      await harness.synced();
      return harness;
    },
  };
  return member;
}

const ownerKey = parseSecretKey(env.OWNER_SECRET);
export const owner = memberOf({ pubkey: ownerKey.pubkey, nsec: env.OWNER_SECRET }, { key: ownerKey });

export const channelStub = ({ id }) => env.CHANNEL.getByName(id);
export const workspaceStub = () => env.WORKSPACE.getByName('workspace');
/** The part of the index that holds a channel, or else the workspace's log. */
export function indexStub({ id } = { id: 'workspace' }) {
  const count = settingsOf(env).indexes;
  return env.INDEX.getByName(partName({ number: partOf(id, count), count }));
}
export function indexStubs() {
  const count = settingsOf(env).indexes;
  return Array.from({ length: count }, (_, number) => env.INDEX.getByName(partName({ number, count })));
}

export const agentStub = ({ pubkey }) => env.AGENT.getByName(pubkey);

export const rowsOf = (stub, query) =>
  runInDurableObject(stub, (_instance, { storage }) => storage.sql.exec(query).toArray());

/** What half an hour of quiet does: the channel sleeps, its announcement runs out, and gateways let go of it. */
export async function goIdle(channel) {
  while (await runDurableObjectAlarm(channelStub(channel)));
  await evictDurableObject(channelStub(channel));
  await runInDurableObject(workspaceStub(), (_instance, state) => {
    const expire = 'UPDATE channels SET active_until = 1 WHERE id = ? RETURNING *';
    const channels = state.storage.sql.exec(expire, channel.id).toArray();
    for (const gateway of state.getWebSockets('gateway')) gateway.send(JSON.stringify({ type: 'active', channels }));
  });
  const isLinked = (_instance, state) =>
    state.getWebSockets('gateway').some(({ readyState }) => readyState === WebSocket.OPEN);
  await expect.poll(() => runInDurableObject(channelStub(channel), isLinked)).toBe(false);
}

/** Makes a method of one class of object throw, until the returned function or the test's end mends it. */
export function breakMethod(objectClass, method) {
  const logged = vi.spyOn(console, 'error').mockImplementation(() => {});
  const broken = vi.spyOn(objectClass.prototype, method).mockImplementation(() => {
    throw new Error('broken by the test');
  });
  onTestFinished(() => [broken, logged].forEach((spy) => void spy.mockRestore()));
  return () => broken.mockRestore();
}

export const ringAlarm = (agent) => runInDurableObject(agentStub(agent), (instance) => instance.alarm());

/** Rings an agent's alarm after a change to its inbox. */
async function ringAfter(agent, statement) {
  await rowsOf(agentStub(agent), statement);
  await ringAlarm(agent);
}

export const expireLease = (agent) =>
  ringAfter(agent, "UPDATE runs SET run = json_set(run, '$.hold.expiresAt', 1) WHERE phase = 'held'");

export const skipBackoff = (agent) =>
  ringAfter(agent, "UPDATE runs SET not_before = 0, run = json_set(run, '$.notBefore', 0)");

export const skipDeadlines = (agent) => ringAfter(agent, 'UPDATE sent SET due_at = 1 WHERE due_at IS NOT NULL');
