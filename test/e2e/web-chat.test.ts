import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { PHONE, signedIn } from '../support/browser.ts';
import { contents, under } from '../support/harness.ts';
import { startRelay } from '../support/relay.ts';

const ICON = readFileSync('web/public/icon-192.png');

let relay, owner;

beforeAll(async () => {
  relay = await startRelay();
  ({ owner } = relay);
});

async function room(options) {
  const [one, other] = [await owner.mint({ person: true }), await owner.mint({ person: true })];
  const channel = await one.channel(options);
  await one.call('add_channel_member', { channel_id: channel.id, pubkey: other.pubkey });
  const stored = async () =>
    contents((await one.call('get_channel_history', { channel_id: channel.id, order: 'oldest' })).messages);
  return { one, other, channel, stored, open: (member, more) => signedIn(member, `/c/${channel.id}`, more) };
}

test('two people chat: typing, mentions, reactions, threads, edits, pins and deletes', async () => {
  const { one, other, open } = await room();
  const [here, there] = await Promise.all([open(one), open(other)]);
  await Promise.all([here.sees('This is the start'), there.sees('This is the start')]);
  await here.composer().pressSequentially(`Hello @${other.name.slice(0, -1)}`);
  await there.sees(`${one.name} is typing`);
  await here.getByRole('option', { name: other.name }).click();
  await here.keyboard.type('**there**');
  await here.keyboard.press('Enter');
  await there.row('Hello').locator('.mention.of-me').waitFor();
  await there.tool('Hello', 'Add a reaction');
  await there.button('🎉').click();
  await here.button('🎉 1').click();
  await there.button('🎉 2').click();
  await here.button('🎉 1').waitFor();

  await there.tool('Hello', 'Reply in thread');
  await there.say('A reply', 'Reply…');
  await here.getByRole('link', { name: '1 reply' }).click();
  await here.say('And another', 'Reply…');
  await there.row('And another', there.thread).waitFor();
  await here.composer('Reply…').press('ArrowUp');
  await here.say('Changed', 'Edit the message');
  await there.row('Changed').getByText('(edited)').waitFor();
  await here.tool('Changed', 'Delete');
  await here.button('Delete', here.dialog).click();
  await there.row('Changed').waitFor({ state: 'detached' });
  await here.tool('Hello', 'Pin');
  await there.link('Pins').click();
  await there.locator('.card').getByText('Hello').waitFor();
});

test('counts follow what is unread, a DM appears by itself, and a muted channel is quiet', async () => {
  const { one, other, channel } = await room();
  // Its clock is further off than NIP-42 allows.
  const prepare = (context) => context.clock.setSystemTime(Date.now() + 120_000);
  const page = await signedIn(one, '/runs', { prepare });
  const news = (name) => () => page.link(name).getAttribute('aria-description');
  await other.post(channel, 'Plain');
  await other.post(channel, `For @${one.name}`);
  await expect.poll(news(channel.name)).toBe('2 unread, 1 message for you');
  await other.call('open_dm', { pubkeys: [one.pubkey], content: 'Psst' });
  await expect.poll(news(other.name)).toContain('1 unread');
  await expect.poll(news('Needs you')).toBe('2 messages for you');
  const slip = await other.post(channel, `A slip, @${one.name}`);
  await page.link('Needs you').click();
  await page.sees('A slip');
  await other.call('delete_message', { event_id: slip.event_id });
  await page.getByText('A slip').waitFor({ state: 'detached' });
  await page.getByRole('link', { name: `#${channel.name}` }).click();
  await page.locator('.marked').getByText('For').waitFor();
  await expect.poll(news(channel.name)).toBeNull();
  await page.button('Mute this channel').click();
  await page.link('Runs').click();
  await other.post(channel, `Again @${one.name}`);
  await expect.poll(news(channel.name)).toBe('1 unread, 1 message for you, muted');
  expect(await news('Needs you')()).toBe('1 message for you');
});

test('a busy channel elsewhere is not read again for each message, and a mention brings its count up to date', async () => {
  const { one, other, channel } = await room();
  const page = await signedIn(one, '/runs');
  const news = () => page.link(channel.name).getAttribute('aria-description');
  for (let n = 0; n < 3; n++) await other.post(channel, 'Plain');
  await expect.poll(news).toBe('3 unread');
  const paths = [];
  page.on('request', (request) => paths.push(new URL(request.url()).pathname));
  for (let n = 0; n < 5; n++) await other.post(channel, 'Plain');
  // A later event on the same socket, which is read about at once.
  await other.call('set_profile', { about: 'Busy' });
  await expect.poll(() => paths).toContain('/api/members');
  expect(paths).not.toContain('/api/channels');
  await other.post(channel, `For @${one.name}`);
  await expect.poll(news).toBe('9 unread, 1 message for you');
});

test('a thread and its channel do not mark each other as read', async () => {
  const { one, other, channel } = await room();
  const root = await other.post(channel, 'Root');
  const standing = async () =>
    (await one.call('list_channels', { limit: 500 })).channels.find(({ id }) => id === channel.id);
  const page = await signedIn(one, `/c/${channel.id}`, PHONE);
  await page.row('Root').waitFor();
  const reply = await other.post(channel, `Inside, @${one.name}`, under(root));
  await expect.poll(standing).toMatchObject({ read_seq: reply.seq - 1, mention_count: 1 });
  await page.getByRole('link', { name: '1 reply' }).tap();
  await expect.poll(standing).toMatchObject({ mention_count: 0 });
  await other.post(channel, `Outside, @${one.name}`);
  await other.post(channel, 'Inside again', under(root));
  await page.row('Inside again').waitFor();
  await page.locator('.menu-button.dotted').waitFor({ state: 'attached' });
  expect(await standing()).toMatchObject({ read_seq: reply.seq, mention_count: 1 });
  await page.goBack();
  await expect.poll(standing).toMatchObject({ unread_count: 0 });
});

test('Enter does not send while composing or with Shift, and a draft outlasts a reload', async () => {
  const { one, open, stored } = await room();
  const page = await open(one);
  await page.composer().click();
  const devtools = await page.context().newCDPSession(page);
  await devtools.send('Input.imeSetComposition', { text: 'にほん', selectionStart: 3, selectionEnd: 3 });
  await devtools.send('Input.dispatchKeyEvent', { type: 'rawKeyDown', key: 'Enter', windowsVirtualKeyCode: 229 });
  await devtools.send('Input.insertText', { text: '日本' });
  await page.keyboard.press('Shift+Enter');
  await page.keyboard.type('two');
  await page.reload();
  await page.composer().press('Enter');
  await expect.poll(stored).toEqual(['日本\ntwo']);
});

test('files are picked, pasted and dropped, and arrive with previews', async () => {
  const { one, other, open } = await room();
  const [page, there] = await Promise.all([open(one), open(other)]);
  const [chooser] = await Promise.all([page.waitForEvent('filechooser'), page.button('Attach files').click()]);
  await chooser.setFiles({ name: 'icon.png', mimeType: 'image/png', buffer: ICON });
  await page.composer().evaluate((box) => {
    const holding = (name) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([name], name, { type: 'text/plain' }));
      return transfer;
    };
    box.dispatchEvent(new ClipboardEvent('paste', { clipboardData: holding('<b>pasted.txt'), bubbles: true }));
    document
      .querySelector('[role=log]')
      .dispatchEvent(new DragEvent('drop', { dataTransfer: holding('dropped.txt'), bubbles: true }));
  });
  await page.say('Three files');
  await expect.poll(() => there.getByAltText('icon.png').evaluate(({ naturalWidth }) => naturalWidth)).toBe(192);
  await there.getByRole('button', { name: '<b>pasted.txt' }).waitFor();
  const [download] = await Promise.all([
    there.waitForEvent('download'),
    there.getByRole('button', { name: 'dropped.txt' }).click(),
  ]);
  expect(readFileSync(await download.path(), 'utf8')).toBe('dropped.txt');
});

test('text stays text, and an image on another site loads only when clicked', async () => {
  const { one, other, channel, open } = await room();
  const markup = '<img src=x onerror=alert(1)><script>alert(1)</script>';
  await other.call('set_profile', { display_name: '<i>name</i>', avatar_url: 'https://pictures.example/face.png' });
  await other.post(
    channel,
    `${markup} [link](javascript:alert(1)) ![cat](https://pictures.example/cat.png)\n\n\`\`\`html\n${markup}\n\`\`\``,
  );
  await other.post(channel, `${'*'.repeat(30_000)}deep${'*'.repeat(30_000)}`);
  await other.post(channel, `${'|a'.repeat(256)}\n${'|-'.repeat(256)}\n${'x\n'.repeat(250)}`);
  await other.post(channel, `\`\`\`rust\n${'/* '.repeat(1200)}\n\`\`\``);
  const page = await open(one);
  await Promise.all([
    page.sees(`${markup} [link]`),
    page.sees('<i>name</i>'),
    page.sees('deep'),
    page.locator('.hljs-name').first().waitFor(),
  ]);
  expect([await page.locator('article :is(img, script, i, td, a[href^=java])').count(), page.elsewhere]).toEqual([
    0,
    [],
  ]);
  await page.button('Load image from pictures.example').click();
  await expect.poll(() => page.elsewhere).toEqual(['https://pictures.example/cat.png']);
  page.elsewhere.length = 0;
});

test('search jumps to a message far back, and scrolling from there holds a bounded window with no gap', async () => {
  const { one, other, channel, open } = await room();
  const receipts = [];
  for (let n = 0; n < 400; n++) receipts.push(await other.post(channel, n === 60 ? '60 aardvark' : `${n}`));
  await other.post(channel, 'zebra', under(receipts[5]));
  const page = await open(one);
  await page.row('399').waitFor();
  const find = async (word) => {
    await page.keyboard.press('Control+k');
    await page.keyboard.type(word);
    await page.keyboard.press('Enter');
    await page.locator('.card').getByRole('link').click();
    await page.locator('.marked').getByText(word).waitFor();
    expect(
      await page
        .locator('.marked')
        .evaluate((row) => row.getBoundingClientRect().top > 50 && row.getBoundingClientRect().bottom < innerHeight),
    ).toBe(true);
  };
  await find('aardvark');
  const scrollUntil = (number, top) =>
    expect
      .poll(async () => {
        await page.getByRole('log').evaluate((log, to) => log.scrollTo(0, to), top);
        const shown = (await page.texts()).map((text) => Number.parseInt(text, 10));
        expect.soft([shown.length <= 120, shown]).toEqual([true, shown.map((_, place) => shown[0] + place)]);
        return shown;
      })
      .toContain(number);
  await scrollUntil(399, 1e6);
  await scrollUntil(0, 0);
  await page.say('400');
  await expect.poll(async () => (await page.texts()).slice(-2)).toEqual(['399', '400']);
  await find('zebra');
});

test('across a restart of the relay nothing is lost, missed or doubled', async () => {
  const { one, other, channel, open, stored } = await room();
  const page = await open(one);
  await page.say('Before');
  await page.row('Before').waitFor();
  await relay.kill();
  await page.sees('Connection lost');
  await page.say('During');
  await page.say('Also during');
  expect(await page.texts()).toEqual(['Before', 'During', 'Also during']);
  await page.context().setOffline(true);
  await relay.restart();
  await other.post(channel, 'Missed');
  await page.context().setOffline(false);
  const all = ['Before', 'Missed', 'During', 'Also during'];
  await expect.poll(page.texts).toEqual(all);
  await page.getByText('Connection lost').waitFor({ state: 'detached' });
  await expect.poll(stored).toEqual(all);
});

test('a message whose receipt is lost is kept across a reload and stored once, and a refused one is not lost', async () => {
  const { one, channel, open, stored } = await room();
  const page = await open(one);
  const isMessage = (route) => route.request().postDataJSON().event.kind === 9;
  let loses = 'request';
  await page.route('**/api/events', async (route) => {
    if (!isMessage(route) || !loses) return route.continue();
    if (loses === 'receipt') await route.fetch();
    return route.abort();
  });
  await page.say('Once');
  await page.reload();
  await page.locator('.pending').getByText('Once').waitFor();
  loses = 'receipt';
  await page.row('Once').waitFor();
  expect(await page.texts()).toEqual(['Once']);
  loses = undefined;
  await page.reload();
  await page.say('Next');
  await page.row('Next').waitFor();
  expect([await page.texts(), await stored()]).toEqual(Array(2).fill(['Once', 'Next']));

  loses = 'request';
  await page.say('Too late');
  await one.call('archive_channel', { channel_id: channel.id });
  loses = undefined;
  await page.sees('Not sent.');
  await one.call('unarchive_channel', { channel_id: channel.id });
  await page.button('Try again').click();
  await page.row('Too late').waitFor();
});

test('a channel is managed, its canvas warns of a clash, and whoever is removed loses sight of it', async () => {
  const { one, other, channel, open } = await room({ visibility: 'private' });
  await one.post(channel, 'Secret');
  const [page, there] = await Promise.all([open(one), open(other)]);
  await page.link('Canvas').click();
  await page.button('Start writing').click();
  await page.field('Canvas').fill('Mine');
  await other.call('set_canvas', { channel_id: channel.id, content: 'Theirs' });
  await page.button('Replace their version').click();
  await page.locator('.sheet').getByText('Mine').waitFor();
  await page.link('Details').click();
  await page.field('Topic').fill('Plans');
  await page.button('Save').click();
  await there.sees('Plans');
  await page.button(`Remove ${other.name}`).click();
  await there.sees('could not be loaded');
  expect(await there.getByText('Secret').count()).toBe(0);
});

test('a forum takes posts, votes and comments', async () => {
  const { one, open } = await room({ channel_type: 'forum' });
  const page = await open(one);
  await page.sees('No posts yet');
  await page.say('A title\nIts text');
  await page.button('Vote up').click();
  await page.locator('.votes').getByText('1').waitFor();
  await page.link('A title').click();
  await page.say('A comment', 'Reply…');
  await page.sees('1 comment');
});

test('the keyboard alone reaches a message and its buttons', async () => {
  const { one, other, channel } = await room();
  await other.post(channel, 'First');
  await other.post(channel, 'Second');
  const page = await signedIn(one, '/runs');
  await page.link(channel.name).waitFor();
  await page.keyboard.press('Control+k');
  await page.keyboard.type(channel.name);
  await page.keyboard.press('Enter');
  await page.row('Second').waitFor();
  for (const key of ['Shift+Tab', 'Shift+Tab', 'ArrowUp', 'ArrowUp']) await page.keyboard.press(key);
  await page.button('Reply in thread').waitFor();
  for (const key of ['Tab', 'Tab', 'Enter']) await page.keyboard.press(key);
  await page.row('First', page.thread).waitFor();
  await page.keyboard.type('By keys\n');
  await page.row('By keys').waitFor();
  await page.keyboard.press('Escape');
  await page.thread.waitFor({ state: 'detached' });
});

test('on a phone, the menu, a channel and a thread each take the whole screen', async () => {
  const { one, other, channel } = await room();
  await other.post(channel, 'Tap me');
  const page = await signedIn(one, '/runs', PHONE);
  await page.button('Open the menu').tap();
  await page.link(channel.name).tap();
  await page.getByText('Tap me').tap();
  await page.button('Reply in thread').tap();
  await page.composer('Reply…').fill('From the phone');
  await page.button('Send').tap();
  await page.row('From the phone').waitFor();
  expect([(await page.thread.boundingBox()).width, await page.composer().isVisible()]).toEqual([360, false]);
  await page.goBack();
  await page.sees('1 reply');
});
