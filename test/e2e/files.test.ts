import { createHash, randomBytes } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as nipb7 from 'nostr-tools/nipb7';
import { PlainKeySigner } from 'nostr-tools/signer';
import { beforeAll, describe, expect, test } from 'vitest';
import { nowSeconds } from '../../protocol/event.ts';
import { newKeyPair } from '../../protocol/keys.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { INTERFACES } from '../support/interfaces.ts';
import { mcpAs } from '../support/mcp-client.ts';
import { message, NostrSocket, signed } from '../support/nostr-socket.ts';
import { scratchFolder } from '../support/processes.ts';
import { startRelay, unique } from '../support/relay.ts';

let relay, owner, ada, bob, eve;

beforeAll(async () => {
  relay = await startRelay();
  ({ owner } = relay);
  [ada, bob, eve] = await Promise.all([1, 2, 3].map(() => owner.mint({ person: true })));
});

const hashOf = (bytes) => createHash('sha256').update(bytes).digest('hex');
const blossomOf = ({ key }) => new nipb7.BlossomClient(relay.url, new PlainKeySigner(key.secret));
const put = (member, body, headers = {}, query = '') =>
  member.fetch(`/upload${query}`, { method: 'PUT', body, headers, duplex: 'half' });
const upload = async (...request) => (await put(...request)).json();
const statusFor = async (member, { sha256 }) => (await member.fetch(`/${sha256}`, { method: 'HEAD' })).status;
const statusesFor = (members, file) => Promise.all(members.map((member) => statusFor(member, file)));

describe("Blossom, with nostr-tools' client", () => {
  test('uploads, downloads and deletes', async () => {
    const [bytes, client] = [randomBytes(5000), blossomOf(ada)];
    const file = await client.uploadBlob(new Blob([bytes], { type: 'image/png' }));
    const sha256 = hashOf(bytes);
    expect(file).toMatchObject({ sha256, size: 5000, type: 'image/png', url: `${relay.url}/media/${sha256}.png` });
    expect(Buffer.from(await client.download(sha256))).toEqual(bytes);
    expect(await client.uploadBlob(new Blob([bytes], { type: 'image/png' }))).toEqual(file);

    await expect(blossomOf(bob).download(sha256)).rejects.toThrow(/404/);
    await expect(blossomOf(bob).delete(sha256)).rejects.toThrow(/404.*your own uploads/);
    await client.delete(sha256);
    await expect(client.download(sha256)).rejects.toThrow(/404/);
  });

  test('takes 50 MB, and refuses one byte more', async () => {
    const bytes = randomBytes(LIMITS.fileBytes + 1);
    const [largest, client] = [bytes.subarray(1), blossomOf(ada)];
    const { sha256, size } = await client.uploadBlob(new Blob([largest]));
    expect([sha256, size]).toEqual([hashOf(largest), 50 * 1024 * 1024]);
    expect(hashOf(Buffer.from(await client.download(sha256)))).toBe(sha256);

    await expect(client.uploadBlob(new Blob([bytes]))).rejects.toThrow(/413.*the limit is 52428800 bytes/);
    expect(await statusFor(ada, { sha256: hashOf(bytes) })).toBe(404);
    const ask = (length) => ada.fetch('/upload', { method: 'HEAD', headers: { 'X-Content-Length': length } });
    expect([(await ask(size)).status, (await ask(size + 1)).status]).toEqual([200, 413]);
  });

  test('an empty file is a file', async () => {
    const { sha256 } = await blossomOf(ada).uploadBlob(new Blob([]));
    expect((await blossomOf(ada).download(sha256)).byteLength).toBe(0);
    expect(await ada.call('read_attachment', { sha256 })).toMatchObject({ text: '', next_offset: null });
  });

  test('an authorisation serves only its action, files, server and time, and only a member', async () => {
    const [mine, other] = [await upload(ada, unique('mine')), await upload(ada, unique('other'))];
    const attempt = async (method, tags, { key = ada.key, expiration = nowSeconds() + 60 } = {}) => {
      const event = signed(key, 24242, [...tags, ['expiration', `${expiration}`]]);
      const headers = { Authorization: nipb7.encodeAuthorizationHeader(event) };
      return (await fetch(mine.url, { method, headers })).status;
    };
    const [get, remove] = [
      ['t', 'get'],
      ['t', 'delete'],
    ];
    expect(await attempt('GET', [get, ['server', '127.0.0.1']])).toBe(200);
    expect(await attempt('GET', [get, ['server', 'elsewhere.example']])).toBe(401);
    expect(await attempt('GET', [get, ['x', other.sha256]])).toBe(401);
    expect(await attempt('GET', [get], { expiration: nowSeconds() - 1 })).toBe(401);
    expect(await attempt('GET', [get], { key: newKeyPair() })).toBe(403);
    expect(await attempt('DELETE', [get, ['x', mine.sha256]])).toBe(401);
    expect(await attempt('DELETE', [remove])).toBe(401);
    expect((await fetch(mine.url)).status).toBe(401);
  });

  test('keeps nothing of a body that is not the one announced, or that has no length', async () => {
    const body = unique('swapped');
    expect(await upload(ada, body, { 'X-SHA-256': hashOf('another') })).toMatchObject({ code: 'invalid_input' });
    const auth = await nipb7.createUploadAuth(
      (draft) => new PlainKeySigner(ada.key.secret).signEvent(draft),
      hashOf('x'),
    );
    await expect(nipb7.uploadBlob(relay.url, new Blob([body]), { auth })).rejects.toThrow(/400.*announced/);
    expect(await upload(ada, new Blob([body]).stream())).toMatchObject({
      hint: expect.stringMatching(/Content-Length/),
    });
    expect(await statusFor(ada, { sha256: hashOf(body) })).toBe(404);
  });
});

test.each([
  ['bytes=2-4', 206, '234', 'bytes 2-4/10'],
  ['bytes=7-', 206, '789', 'bytes 7-9/10'],
  ['bytes=-2', 206, '89', 'bytes 8-9/10'],
  ['bytes=8-99', 206, '89', 'bytes 8-9/10'],
  ['bytes=-99', 206, '0123456789', 'bytes 0-9/10'],
  ['bytes=10-', 416, '', 'bytes */10'],
  ['bytes=0-1,5-6', 200, '0123456789', null],
  ['lines=1-2', 200, '0123456789', null],
  ['lines=20-30', 200, '0123456789', null],
  ['nonsense', 200, '0123456789', null],
])('the range %s gives %i', async (Range, ...expected) => {
  const { sha256 } = await upload(ada, '0123456789');
  const response = await ada.fetch(`/media/${sha256}`, { headers: { Range } });
  expect([response.status, await response.text(), response.headers.get('Content-Range')]).toEqual(expected);
});

describe('a browser runs nothing that is served', () => {
  const served = async (type, name, extension = '') => {
    const body = `<script>alert(${unique('')})</script>`;
    const { sha256 } = await upload(ada, body, { 'Content-Type': type }, `?${new URLSearchParams({ name })}`);
    const { headers } = await ada.fetch(`/media/${sha256}${extension}`);
    expect(headers.get('X-Content-Type-Options')).toBe('nosniff');
    expect(headers.get('Content-Security-Policy')).toBe("default-src 'none'; sandbox");
    expect(headers.get('Cache-Control')).toContain('no-store');
    return [headers.get('Content-Type'), headers.get('Content-Disposition')];
  };

  test.each([
    'text/html',
    'image/svg+xml',
    'application/xhtml+xml',
    'text/xml',
    'application/pdf',
    'text/javascript',
    'image/png, text/html',
    'application/octet-stream',
  ])('%s is a download', async (type) => {
    expect(await served(type, 'page.html', '.html')).toEqual([
      'application/octet-stream',
      "attachment; filename*=UTF-8''page.html",
    ]);
  });

  test("a picture keeps its type whatever the URL's ending, and its name cannot break the header", async () => {
    expect(await served('image/png', `é"; a='b'.png`, '.html')).toEqual([
      'image/png',
      "inline; filename*=UTF-8''%C3%A9%22%3B%20a%3D%27b%27.png",
    ]);
  });
});

describe('who may read a file', () => {
  async function sharedPrivately() {
    const [channel, file] = [await ada.channel({ visibility: 'private' }), await upload(ada, unique('secret'))];
    await ada.call('add_channel_member', { channel_id: channel.id, pubkey: bob.pubkey });
    expect(await statusesFor([ada, bob], file)).toEqual([200, 404]);
    const sent = await ada.post(channel, 'Here', { attachments: [file.sha256] });
    expect(await statusesFor([ada, bob, eve, owner], file)).toEqual([200, 200, 404, 404]);
    return { file, channel_id: channel.id, event_id: sent.event_id };
  }

  test.each([
    ['they are removed', ({ channel_id }) => ada.call('remove_channel_member', { channel_id, pubkey: bob.pubkey })],
    ['the message is deleted', ({ event_id }) => ada.call('delete_message', { event_id })],
    ['the channel is deleted', ({ channel_id }) => ada.call('delete_channel', { channel_id })],
  ])('those who can read its message, until %s', async (_name, takeAway) => {
    const shared = await sharedPrivately();
    await takeAway(shared);
    expect(await statusesFor([ada, bob], shared.file)).toEqual([200, 404]);
  });

  test('an edit keeps the file, and deleting the file takes it from all', async () => {
    const { file, event_id } = await sharedPrivately();
    await ada.call('edit_message', { event_id, content: 'Here it is' });
    expect(await statusFor(bob, file)).toBe(200);
    await ada.call('delete_attachment', { sha256: file.sha256 });
    expect(await statusesFor([ada, bob], file)).toEqual([404, 404]);
  });

  test('a reader can pass it on', async () => {
    const { file } = await sharedPrivately();
    await bob.post(await bob.channel(), 'Look', { attachments: [file.sha256] });
    expect(await statusFor(eve, file)).toBe(200);
  });

  test('knowing its hash gives no way in, and does not show that it exists', async () => {
    const { file } = await sharedPrivately();
    const [channel, socket] = [await eve.channel(), await NostrSocket.connect(relay.url, eve.key)];
    const { event_id } = await eve.post(channel, 'Plain');
    const answersFor = async (sha256) => {
      const answers = [
        await (await eve.fetch(`/${sha256}`)).json(),
        await eve.client.call('read_attachment', { sha256 }),
        await eve.client.call('send_message', { channel_id: channel.id, content: 'Mine', attachments: [sha256] }),
        await socket.publish(message(eve.key, channel.id, 'Mine', ['imeta', `x ${sha256}`])),
        await socket.publish(message(eve.key, channel.id, 'Mine', ['imeta', `url ${relay.url}/media/${sha256}.txt`])),
      ];
      return answers.map((answer) => JSON.stringify(answer).replaceAll(sha256, 'HASH'));
    };
    const answers = await answersFor(file.sha256);
    expect(answers).toEqual(await answersFor(hashOf('nothing')));
    for (const answer of answers) expect(answer).toContain('not found');

    const about = [
      ['h', channel.id],
      ['e', event_id],
      ['imeta', `x ${file.sha256}`],
    ];
    for (const kind of [40003, 7, 40004, 40100]) await socket.publish(signed(eve.key, kind, about, '+'));
    expect(await statusFor(eve, file)).toBe(404);
  });

  test('two uploaders of the same bytes keep their own names, and their own copies', async () => {
    const body = unique('common');
    const file = await upload(ada, body, {}, '?name=takeover-plan.txt');
    expect(await upload(eve, body, {}, '?name=guess.txt')).toMatchObject({ name: 'guess.txt' });
    await eve.call('delete_attachment', { sha256: file.sha256 });
    expect(await ada.call('read_attachment', { sha256: file.sha256 })).toMatchObject({ name: file.name, text: body });
  });

  test('the scopes for files are needed', async () => {
    const narrow = await ada.mint({ scopes: ['messages:read', 'messages:write', 'channels:read'] });
    const file = await upload(ada, unique('open'));
    await ada.post(await ada.channel(), 'For all', { attachments: [file.sha256] });
    expect(await statusFor(narrow, file)).toBe(403);
    expect(await upload(narrow, 'Mine')).toMatchObject({ code: 'missing_scope' });
  });
});

describe.each(INTERFACES)('through %s', (_name, call) => {
  test('a file is uploaded, posted, read by another and deleted', async () => {
    const [content, channel] = [unique('# Café 🌱'), await ada.channel()];
    const { sha256, url } = await call(ada, 'upload_attachment', { name: 'notes.md', content });
    await call(ada, 'send_message', { channel_id: channel.id, content: 'Notes', attachments: [sha256] });

    const described = { sha256: hashOf(content), url, name: 'notes.md', type: 'text/markdown' };
    const { messages } = await call(bob, 'get_channel_history', { channel_id: channel.id });
    expect(messages).toMatchObject([{ attachments: [{ ...described, size: Buffer.byteLength(content) }] }]);
    expect(await call(bob, 'read_attachment', { sha256 })).toMatchObject({ ...described, text: content });
    expect(await call(bob, 'delete_attachment', { sha256 })).toEqual({ refusal: expect.stringContaining('your own') });
    expect(await call(ada, 'delete_attachment', { sha256 })).toEqual({ deleted: true });
  });
});

describe('read_attachment', () => {
  async function partsOf(sha256, length) {
    const parts = [];
    for (let offset = 0; offset !== null; offset = parts.at(-1).next_offset) {
      parts.push(await ada.call('read_attachment', { sha256, offset, length }));
    }
    return parts;
  }

  test('gives text in parts that cut no character, and other bytes as base64', async () => {
    const [text, bytes] = ['\uFEFFa🌱é語🌱🌱z', Buffer.from([0xff, 0, 1, 2, 0x80, 0x81, 0xfe, 0, 0xc3])];
    const textParts = await partsOf((await upload(ada, text)).sha256, 4);
    expect(textParts.map((part) => part.text).join('')).toBe(text);
    const byteParts = await partsOf((await upload(ada, bytes)).sha256, 4);
    expect(Buffer.concat(byteParts.map((part) => Buffer.from(part.base64, 'base64')))).toEqual(bytes);
  });

  test('gives the same bytes for base64 that came with a byte order mark, line breaks and other spaces', async () => {
    const { sha256 } = await ada.call('upload_attachment', { name: 'a.txt', base64: '\uFEFFYW\r\nJj\u00A0ZA==\n' });
    expect((await ada.call('read_attachment', { sha256 })).text).toBe('abcd');
  });

  test('gives a model a picture whole, as an image', async () => {
    const data = randomBytes(200_000).toString('base64');
    const { sha256 } = await ada.call('upload_attachment', { name: 'shot.png', base64: data });
    const { content } = await (await mcpAs(ada)).callTool({ name: 'read_attachment', arguments: { sha256 } });
    expect(content[1]).toEqual({ type: 'image', mimeType: 'image/png', data });
  });
});

describe('sprout upload and download', () => {
  test('carry a file from one person to another, and overwrite nothing', async () => {
    const [folder, channel, bytes] = [scratchFolder(), await ada.channel(), randomBytes(3_000_000)];
    const [source, target] = [join(folder, 'résumé 1.pdf'), join(folder, 'copy.pdf')];
    writeFileSync(source, bytes);

    const sent = await ada.cli(['upload', source, channel.name, 'My', 'CV', '--json'], {
      SPROUT_PRIVATE_KEY: ada.nsec,
    });
    const { url, name, type } = JSON.parse(sent.stdout);
    expect([name, type]).toEqual(['résumé 1.pdf', 'application/pdf']);
    expect((await bob.cli(['get-channel-history', channel.name])).stdout).toContain(
      `My CV\n  [file résumé 1.pdf ${hashOf(bytes)}]`,
    );
    expect((await bob.cli(['download', url, target])).code).toBe(0);
    expect(hashOf(readFileSync(target))).toBe(hashOf(bytes));

    writeFileSync(target, 'Mine');
    expect(await bob.cli(['download', url, target])).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/exists/),
    });
    expect(readFileSync(target, 'utf8')).toBe('Mine');
  });

  test('name what is wrong, and leave no file behind', async () => {
    const folder = scratchFolder();
    writeFileSync(join(folder, 'big'), Buffer.alloc(LIMITS.fileBytes + 1));
    for (const [args, code, reason] of [
      [['upload', join(folder, 'missing')], 2, /ENOENT/],
      [['upload', folder], 2, /not a file/],
      [['upload', join(folder, 'big')], 2, /the limit is 52428800 bytes/],
      [['download', hashOf('nothing'), join(folder, 'out')], 5, /not found/],
    ]) {
      expect(await ada.cli(args)).toMatchObject({ code, stderr: expect.stringMatching(reason) });
    }
    expect(existsSync(join(folder, 'out'))).toBe(false);
  });
});
