import * as nip05 from 'nostr-tools/nip05';
import { fetchRelayInformation } from 'nostr-tools/nip11';
import { unwrapEvent, wrapEvent } from 'nostr-tools/nip17';
import * as nip29 from 'nostr-tools/nip29';
import { SimplePool } from 'nostr-tools/pool';
import { finalizeEvent } from 'nostr-tools/pure';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { nowSeconds } from '../../protocol/event.ts';
import { newKeyPair } from '../../protocol/keys.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { NostrSocket, signed } from '../support/nostr-socket.ts';
import { startRelay } from '../support/relay.ts';

let relay, owner, host, ada, bob, eve;

beforeAll(async () => {
  relay = await startRelay();
  ({ owner } = relay);
  host = relay.url.replace('http', 'ws');
  [ada, bob, eve] = await Promise.all([1, 2, 3].map(() => owner.mint({ person: true })));
});

describe('NIP-29', () => {
  /** The helpers do not ask again after `auth-required`, so the pool authenticates first. */
  async function clientOf({ key }) {
    const signer = async (template) => finalizeEvent(template, key.secret);
    const pool = new SimplePool();
    onTestFinished(() => pool.destroy());
    const connection = await pool.ensureRelay(host);
    await expect.poll(() => connection.challenge).toBeTruthy();
    await connection.auth(signer);
    return {
      pool,
      load: (id) => nip29.loadGroup({ pool, groupReference: { host, id } }),
      publish: async (template) => connection.publish(await signer(template)),
    };
  }

  const keysOf = (people) => people.map(({ pubkey }) => pubkey).sort();

  test('loadGroup reads a channel, its admins and its members, under the key in NIP-11', async () => {
    const channel = await ada.channel({ description: 'Plans' });
    await ada.call('add_channel_member', { channel_id: channel.id, pubkey: bob.pubkey, role: 'admin' });
    await eve.call('join_channel', { channel_id: channel.id });

    const { metadata, admins, members } = await (await clientOf(owner)).load(channel.id);

    const { self } = await fetchRelayInformation(host);
    expect(metadata).toMatchObject({ id: channel.id, name: channel.name, about: 'Plans', pubkey: self });
    expect(metadata.isPrivate).toBeUndefined();
    expect(Object.fromEntries(admins.map(({ pubkey, label }) => [pubkey, label]))).toEqual({
      [ada.pubkey]: 'owner',
      [bob.pubkey]: 'admin',
    });
    expect(keysOf(members)).toEqual(keysOf([ada, bob, eve]));
  });

  test("the helpers' own events run a group, and each change shows at once", async () => {
    const { id } = await ada.channel();
    const [asAda, asBob, asEve] = [await clientOf(ada), await clientOf(bob), await clientOf(eve)];

    await asEve.publish(nip29.generateGroupJoinRequestEventTemplate(id));
    await asAda.publish(nip29.generatePutUserEventTemplate(id, bob.pubkey, ['admin']));
    const metadata = { id, name: 'renamed', about: 'Hush', isPrivate: true };
    await asBob.publish(nip29.generateEditGroupMetadataEventTemplate({ metadata }));
    expect((await asEve.load(id)).metadata).toMatchObject(metadata);

    const { event_id } = await eve.post({ id }, 'Spam');
    await asBob.publish(nip29.generateDeleteEventEventTemplate(id, event_id));
    expect((await ada.call('get_channel_history', { channel_id: id })).messages).toEqual([]);

    await asBob.publish(nip29.generateRemoveUserEventTemplate(id, eve.pubkey));
    await expect(asEve.load(id)).rejects.toThrow(/not found/);
    await asBob.publish(nip29.generateGroupLeaveRequestEventTemplate(id));
    expect(keysOf((await asAda.load(id)).members)).toEqual([ada.pubkey]);

    await asAda.publish(nip29.generateDeleteGroupEventTemplate(id));
    await expect(asAda.load(id)).rejects.toThrow(/not found/);
  });

  test('a group made as NIP-29 makes one, bare and then described, can be read', async () => {
    const [id, asAda] = [crypto.randomUUID(), await clientOf(ada)];
    await asAda.publish(nip29.generateCreateGroupEventTemplate(id));
    await asAda.publish(nip29.generateEditGroupMetadataEventTemplate({ metadata: { id, name: 'pizza' } }));
    expect(await asAda.load(id)).toMatchObject({ metadata: { name: 'pizza' }, admins: [{ pubkey: ada.pubkey }] });
  });

  test("a relay's groups are listed, less the private ones of others", async () => {
    const [open, hidden] = [await ada.channel(), await ada.channel({ visibility: 'private' })];
    const { pool } = await clientOf(bob);
    const { pubkey } = await fetchRelayInformation(host);
    const groups = await pool.querySync([host], { kinds: [39000], authors: [pubkey] });
    const ids = groups.map((event) => nip29.parseGroupMetadataEvent(event).id);
    expect(ids).toContain(open.id);
    expect(ids).not.toContain(hidden.id);
  });
});

describe('NIP-05', () => {
  // The helpers ask https on port 443 and nowhere else.
  beforeAll(() =>
    nip05.useFetchImplementation((url, init) => fetch(url.replace('https://127.0.0.1', relay.url), init)),
  );

  test.each(['127.0.0.1', 'localhost'])('a name published at %s is found, with the relay', async (domain) => {
    const person = await owner.mint({ person: true });
    const address = `${person.name}@127.0.0.1`;
    expect(await nip05.queryProfile(address)).toBeNull();

    await person.call('set_profile', { nip05_handle: `${person.name}@${domain}` });

    expect(await nip05.queryProfile(address)).toEqual({ pubkey: person.pubkey, relays: [host] });
    expect(await nip05.isValid(person.pubkey, address)).toBe(true);
    expect(await nip05.isValid(ada.pubkey, address)).toBe(false);
    expect(await nip05.searchDomain('127.0.0.1')).toEqual({});
  });

  test('a name has one holder, until they give it up or are removed', async () => {
    const [first, second] = [await owner.mint({ person: true }), await owner.mint({ person: true })];
    const claim = (person, nip05_handle) => person.client.call('set_profile', { nip05_handle });
    const holder = async () => (await nip05.queryProfile('chief@127.0.0.1'))?.pubkey;

    await claim(first, 'chief@localhost');
    expect(await claim(second, 'Chief@127.0.0.1')).toMatchObject({ refused: 'conflict' });
    expect(await claim(second, `${ada.name}@localhost`)).toMatchObject({ refused: 'conflict' });
    expect(await holder()).toBe(first.pubkey);
    await claim(first, '');
    await claim(second, 'chief@localhost');
    expect(await holder()).toBe(second.pubkey);
    await owner.call('revoke_identity', { pubkey: second.pubkey });
    expect(await holder()).toBeUndefined();
  });
});

describe('gift wraps', () => {
  const connect = ({ key }) => NostrSocket.connect(relay.url, key);

  test('reach their recipient, live and stored, and nobody else', async () => {
    const [sender, recipient, other] = await Promise.all([ada, bob, eve].map(connect));
    const addressed = { kinds: [1059], '#p': [bob.pubkey] };
    const [inbox, prying] = [await recipient.subscribe(addressed), await other.subscribe([addressed, {}])];
    const wrap = wrapEvent(ada.key.secret, { publicKey: bob.pubkey }, 'For you alone');
    const later = wrapEvent(ada.key.secret, { publicKey: eve.pubkey }, 'And one for you');

    expect(await sender.publish(wrap)).toEqual({ ok: true, reason: '' });
    await sender.publish(later);

    const [, , received] = await inbox.receives(wrap.id);
    expect(unwrapEvent(received, bob.key.secret)).toMatchObject({ pubkey: ada.pubkey, content: 'For you alone' });
    expect(await recipient.query(addressed)).toMatchObject([{ id: wrap.id }]);
    await prying.receives(later.id);
    expect(prying.live().map(({ id }) => id)).not.toContain(wrap.id);
    for (const [person, socket] of [
      [ada, sender],
      [eve, other],
    ]) {
      expect(await socket.query([addressed, { ids: [wrap.id] }])).toEqual([]);
      expect(await person.client.call('get_event', { event_id: wrap.id })).toMatchObject({ refused: 'not_found' });
      const counted = await person.fetch('/count', { method: 'POST', body: JSON.stringify([addressed]) });
      expect(await counted.json()).toEqual({ count: 0 });
    }
    // The relay knows who handed it in, and must not let that be asked for.
    expect(await recipient.query({ kinds: [1059], authors: [ada.pubkey] })).toEqual([]);
    expect(await recipient.query({ kinds: [1059], authors: [wrap.pubkey] })).toMatchObject([{ id: wrap.id }]);
  });

  test('are deleted by their recipient only', async () => {
    const [sender, recipient] = await Promise.all([ada, owner].map(connect));
    const wrap = wrapEvent(ada.key.secret, { publicKey: owner.pubkey }, 'Burn after reading');
    await sender.publish(wrap);
    expect(await sender.publish(signed(ada.key, 5, [['e', wrap.id]]))).toMatchObject({ ok: false });
    expect(await recipient.publish(signed(owner.key, 5, [['e', wrap.id]]))).toMatchObject({ ok: true });
    expect(await recipient.query({ ids: [wrap.id] })).toEqual([]);
  });

  test('may be backdated as NIP-59 does, and need one recipient', async () => {
    const sender = await connect(ada);
    const publish = (tags, age = 0) => sender.publish(signed(newKeyPair(), 1059, tags, 'sealed', nowSeconds() - age));
    const [one, two] = [
      ['p', ada.pubkey],
      ['p', eve.pubkey],
    ];
    expect(await publish([one], 2 * 86_400)).toMatchObject({ ok: true });
    expect(await publish([one], LIMITS.giftWrapAgeSeconds + 60)).toMatchObject({ ok: false });
    for (const tags of [[], [one, two]]) expect((await publish(tags)).reason).toMatch(/^invalid: .*exactly one p tag/);
  });
});
