import { readFileSync } from 'node:fs';
import { base64urlnopad } from '@scure/base';
import { beforeAll, expect, test } from 'vitest';
import { draftSession, SESSION_SECONDS } from '../../protocol/auth-events.ts';
import { nowSeconds, sign } from '../../protocol/event.ts';
import { signedIn, visit } from '../support/browser.ts';
import { start } from '../support/processes.ts';
import { startRelay } from '../support/relay.ts';

let owner, general;

beforeAll(async () => {
  ({ owner } = await startRelay());
  general = await owner.channel({ name: 'general' });
});

const lastMessage = async () => {
  const [{ event_id }] = (await owner.call('get_channel_history', { channel_id: general.id })).messages;
  return owner.call('get_event', { event_id });
};

test('the sign-in link opens the workspace, and its key leaves the address bar and never the browser', async () => {
  const sent = [];
  const prepare = (context) =>
    context.on('request', (request) => sent.push(JSON.stringify([request.headers(), request.postData()])));
  const page = await visit(owner.sign_in_url, { prepare });
  await page.link('general').click();
  await page.say('Hello');
  await page.row('Hello').waitFor();
  expect([page.url(), (await lastMessage()).pubkey]).toEqual([`${owner.url}/c/${general.id}`, owner.pubkey]);
  expect(sent.filter((request) => request.includes(owner.nsec) || request.includes(owner.key.secret.toHex()))).toEqual(
    [],
  );
  expect(
    (await (await page.context().newCDPSession(page)).send('Page.getNavigationHistory')).entries
      .map(({ url }) => url)
      .join(),
  ).not.toContain('nsec');
});

test('an invite asks for a name, and serves once. The backup signs in elsewhere', async () => {
  const admin = await signedIn(owner, '/people');
  await admin.button('Invite').click();
  await admin.button('Create the link').click();
  const link = await admin.dialog.locator('code').innerText();
  const join = async (name) => {
    const page = await visit(link);
    await page.field('Your name').fill(name);
    await page.button('Join').click();
    return page;
  };
  const taken = await join('Owner');
  await taken.sees('is taken');
  const newcomer = await join('Équipe Café');
  await newcomer.say('Bonjour');
  await newcomer.row('Bonjour').getByText('Équipe Café').waitFor();
  await admin.sees('@equipe-cafe · member · online');
  await (await join('Second')).getByRole('alert').getByText('invite').waitFor();

  await newcomer.goto(`${owner.url}/settings`);
  const [download] = await Promise.all([
    newcomer.waitForEvent('download'),
    newcomer.button('Download a backup').click(),
  ]);
  const otherTab = await newcomer.context().newPage();
  await otherTab.goto(owner.url);
  await otherTab.getByText('Bonjour').waitFor();
  await newcomer.button('Sign out').click();
  await newcomer.button('Sign out', newcomer.dialog).click();
  await otherTab.getByLabel('Private key').waitFor();
  await newcomer.field('Private key').fill('nsec1short');
  expect(await newcomer.evaluate(() => JSON.stringify(localStorage))).not.toContain('nsec');
  await newcomer.button('Sign in').click();
  await newcomer.sees('That is no private key');
  await newcomer.field('Private key').fill(readFileSync(await download.path(), 'utf8'));
  await newcomer.button('Sign in').click();
  await newcomer.row('Bonjour').waitFor();
});

test('an invite whose reply is lost still leads in', async () => {
  const { url } = await owner.call('create_invite');
  const page = await visit(url);
  await page.route('**/api/invites/**', (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await page.field('Your name').fill('lost');
  await page.button('Join').click();
  await page.sees('cannot be reached');
  await page.goto(url);
  await page.field('Your name').fill('lost');
  await page.button('Join').click();
  await page.composer().waitFor();
});

test('an extension signs in, and signs the messages', async () => {
  const person = await owner.mint({ person: true });
  const prepare = async (context) => {
    await context.exposeFunction('signWithKey', (draft) => sign(draft, person.key));
    await context.addInitScript((pubkey) => {
      const nostr = { getPublicKey: async () => pubkey, signEvent: (draft) => window.signWithKey(draft) };
      // Some extensions arrive late.
      addEventListener('load', () => setTimeout(() => Object.assign(window, { nostr }), 100));
    }, person.pubkey);
  };
  const page = await visit(owner.url, { prepare });
  await page.button('Use an extension').click();
  await page.say('Signed outside');
  await page.row('Signed outside').waitFor();
  expect(await lastMessage()).toMatchObject({ pubkey: person.pubkey, content: 'Signed outside' });
});

test("another link does not erase this browser's key, and a removed member is told", async () => {
  const [first, second] = [await owner.mint({ person: true }), await owner.mint({ person: true })];
  const page = await signedIn(first);
  await page.composer().waitFor();
  await page.goto(`${page.url()}#key=${second.nsec}`);
  await page.getByRole('link', { name: second.name }).waitFor();
  await owner.call('revoke_identity', { pubkey: second.pubkey });
  await page.sees('has been revoked');
  await page.button(`Continue as @${first.name}`).click();
  await page.composer().waitFor();
});

test('a session serves again and again, but only for its relay, its time and a member', async () => {
  const person = await owner.mint({ person: true });
  const statusWith = async (url, age = 0) => {
    const event = sign(draftSession(url), person.key, nowSeconds() - age);
    const headers = { Authorization: `Nostr ${base64urlnopad.encode(Buffer.from(JSON.stringify(event)))}` };
    await fetch(`${owner.url}/api/channels`, { headers });
    return (await fetch(`${owner.url}/api/channels`, { headers })).status;
  };
  const statuses = [
    statusWith(owner.url),
    statusWith('https://elsewhere.example'),
    statusWith(owner.url, SESSION_SECONDS + 60),
    statusWith(owner.url, -3600),
  ];
  expect(await Promise.all(statuses)).toEqual([200, 401, 401, 401]);
  await owner.call('revoke_identity', { pubkey: person.pubkey });
  expect(await statusWith(owner.url)).toBe(401);
});

test("the demo's link opens its workspace, where its agent answers", async () => {
  const demo = start(process.execPath, ['scripts/launch.js', 'demo'], { keepsInput: true });
  const page = await visit((await demo.printed(/(http\S+#key=\w+)\n/))[1]);
  await page.say('@ada what is 400 + 56?');
  await page.sees('456');
});
