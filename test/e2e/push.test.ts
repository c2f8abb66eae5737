import { createPublicKey, verify } from 'node:crypto';
import { beforeAll, expect, test } from 'vitest';
import { signedIn } from '../support/browser.ts';
import { builtIn } from '../support/built-in.ts';
import { under } from '../support/harness.ts';
import { inTurn } from '../support/provider.ts';
import { startPushService } from '../support/push-service.ts';
import { startRelay } from '../support/relay.ts';

let service, relay, owner;

beforeAll(async () => {
  service = await startPushService();
  relay = await startRelay(service.env);
  ({ owner } = relay);
});

async function subscribed(member, ...statuses) {
  const device = service.newDevice(...statuses);
  await member.call('subscribe_push', { ...device.subscription, contact: 'https://chat.example' });
  return device;
}

async function reader(...statuses) {
  const member = await owner.mint({ person: true });
  const mention = (channel, text, more) => owner.post(channel, text, { mentions: [member.pubkey], ...more });
  return { ...member, mention, device: await subscribed(member, ...statuses) };
}

/** Pushes go out in order, so once a later one is there, the earlier ones have had their turn. */
async function allSent() {
  const [last, channel] = [await reader(), await owner.channel()];
  await last.mention(channel, 'Last');
  await expect.poll(last.device.bodies).toEqual(['Last']);
}

test('a mention is pushed, encrypted and signed, even across a restart', async () => {
  const [{ mention, device, call }, channel] = [await reader(), await owner.channel()];
  const { seq } = await mention(channel, 'Look at this');
  await relay.kill();
  await relay.restart();
  await expect
    .poll(() => device.received)
    .toMatchObject([{ title: `owner in #${channel.name}`, body: 'Look at this', path: `/c/${channel.id}?at=${seq}` }]);
  const [, signed, claims, signature, key] = /^vapid t=([^.]+\.([^.]+))\.(\S+), k=(\S+)$/.exec(
    device.received[0].headers.authorization,
  );
  const point = Buffer.from(key, 'base64url');
  const jwk = { kty: 'EC', crv: 'P-256', x: point.toString('base64url', 1, 33), y: point.toString('base64url', 33) };
  const publicKey = { key: createPublicKey({ key: jwk, format: 'jwk' }), dsaEncoding: 'ieee-p1363' };
  expect([
    key,
    verify('sha256', Buffer.from(signed), publicKey, Buffer.from(signature, 'base64url')),
    JSON.parse(Buffer.from(claims, 'base64url')),
  ]).toMatchObject([
    (await call('get_notifications')).push_key,
    true,
    { aud: service.origin, sub: 'https://chat.example' },
  ]);
});

test('DMs, answers, failures and approvals are pushed', async () => {
  const device = await subscribed(owner);
  const agent = await builtIn(owner, 'hosted', inTurn('An answer', { error: 'denied' }));
  await agent.ask();
  await agent.ask();
  await (await owner.mint({ person: true })).call('open_dm', { pubkeys: [owner.pubkey], content: 'Psst' });
  const yaml_definition =
    'name: w\ntrigger: {on: manual}\nsteps: [{id: a, action: request_approval, from: owner, message: May I}]';
  const { id } = await owner.call('create_workflow', { channel_id: agent.channel.id, yaml_definition });
  await owner.call('trigger_workflow', { workflow_id: id });
  await expect
    .poll(device.bodies)
    .toEqual([expect.stringContaining('failed to answer'), expect.stringContaining('May I'), 'An answer', 'Psst']);
});

test('nothing is pushed that is muted, deleted, out of reach, or for someone who has gone', async () => {
  const [member, removed, unsubscribed] = [await reader(), await reader(), await reader()];
  const [open, quiet, closed] = [
    await owner.channel(),
    await owner.channel(),
    await owner.channel({ visibility: 'private' }),
  ];
  const root = await owner.post(open, 'Root');
  await member.cli(['set-mute', quiet.name]);
  await member.call('set_mute', { channel_id: open.id, thread_id: root.event_id });
  await member.call('set_mute', { channel_id: open.id });
  await member.call('set_mute', { channel_id: open.id, muted: false });
  await unsubscribed.call('unsubscribe_push', { endpoint: unsubscribed.device.subscription.endpoint });
  await owner.call('revoke_identity', { pubkey: removed.pubkey });
  await member.mention(quiet, 'Muted channel');
  await member.mention(open, 'Muted thread', under(root));
  await member.mention(closed, 'Private');
  await owner.call('delete_message', { event_id: (await member.mention(open, 'Deleted')).event_id });
  await owner.post(open, 'For all', { mentions: [member, removed, unsubscribed].map(({ pubkey }) => pubkey) });
  await allSent();
  expect([member, removed, unsubscribed].map(({ device }) => device.bodies())).toEqual([['For all'], [], []]);
  expect([
    (await member.call('get_notifications')).muted.length,
    (await owner.call('get_notifications')).muted,
  ]).toEqual([2, []]);
});

test('a service that is down is tried again, and a subscription that is gone is not', async () => {
  const [patient, gone, channel] = [await reader(503), await reader(410), await owner.channel()];
  await owner.post(channel, 'One', { mentions: [patient.pubkey, gone.pubkey] });
  await expect.poll(patient.device.bodies).toEqual(['One', 'One']);
  await gone.mention(channel, 'Two');
  await allSent();
  expect(gone.device.bodies()).toEqual(['One']);
});

test('a browser turns them on, is spared what it is looking at, and shows the rest', async () => {
  const [member, device, here, elsewhere] = [
    await owner.mint({ person: true }),
    service.newDevice(),
    await owner.channel(),
    await owner.channel(),
  ];
  // Chromium would subscribe at Google's service.
  const prepare = (context) =>
    context.addInitScript((subscription) => {
      let current = null;
      PushManager.prototype.getSubscription = async () => current;
      PushManager.prototype.subscribe = async () => {
        current = { toJSON: () => subscription };
        return current;
      };
    }, device.subscription);
  const page = await signedIn(member, '/settings', { prepare, permissions: ['notifications'] });
  const devtools = await page.context().newCDPSession(page);
  const registered = new Promise((resolve) =>
    devtools.on('ServiceWorker.workerRegistrationUpdated', ({ registrations: [one] }) => one && resolve(one)),
  );
  await devtools.send('ServiceWorker.enable');
  await page.button('Turn notifications on').click();
  await page.sees('Notifications are on');
  await page.link(here.name).click();
  await page.sees('This is the start');
  for (const [channel, text] of [
    [here, 'Seen'],
    [elsewhere, 'Unseen'],
  ])
    await owner.post(channel, text, { mentions: [member.pubkey] });
  await allSent();
  expect(device.bodies()).toEqual(['Unseen']);
  const { registrationId } = await registered;
  await devtools.send('ServiceWorker.deliverPushMessage', {
    origin: owner.url,
    registrationId,
    data: JSON.stringify(device.received[0]),
  });
  const shown = () =>
    page.evaluate(async () => (await (await navigator.serviceWorker.ready).getNotifications()).map(({ body }) => body));
  await expect.poll(shown).toEqual(['Unseen']);
});
