import { Validator } from '@cfworker/json-schema';
import { validate } from '@readme/openapi-parser';
import { beforeAll, describe, expect, test } from 'vitest';
import { CATALOGUE } from '../../operations/catalogue.ts';
import { startRelay } from '../support/relay.ts';

let relay, owner;

beforeAll(async () => {
  relay = await startRelay();
  ({ owner } = relay);
});

describe('CORS', () => {
  const Origin = 'https://app.example';
  const listed = (response, header) => response.headers.get(header).toLowerCase().split(/, ?/);

  test.each(['/', '/info', '/.well-known/nostr.json?name=ada', '/api/openapi.json', '/health'])(
    'any page can read %s',
    async (path) => {
      const response = await fetch(relay.url + path, { headers: { Origin, Accept: 'application/nostr+json' } });
      expect([response.status, response.headers.get('Access-Control-Allow-Origin')]).toEqual([200, '*']);
    },
  );

  test.each([
    ['POST', '/api/channels'],
    ['DELETE', '/api/channels/general'],
    ['POST', '/query'],
    ['PUT', '/upload'],
    ['GET', `/media/${'a'.repeat(64)}`],
    ['POST', '/mcp'],
  ])('any page may send a header, and no cookie, to %s %s', async (method, path) => {
    const asked = ['authorization', 'content-type', 'x-sha-256'];
    const headers = { Origin, 'Access-Control-Request-Method': method, 'Access-Control-Request-Headers': `${asked}` };
    const response = await fetch(relay.url + path, { method: 'OPTIONS', headers });
    expect([response.status, response.headers.get('Access-Control-Allow-Origin')]).toEqual([204, '*']);
    expect(listed(response, 'Access-Control-Allow-Methods')).toContain(method.toLowerCase());
    expect(listed(response, 'Access-Control-Allow-Headers')).toEqual(asked);
    expect(response.headers.has('Access-Control-Allow-Credentials')).toBe(false);
  });

  test('a page can read results, files and refusals, with their paging and retry headers', async () => {
    const { sha256 } = await owner.call('upload_attachment', { name: 'a.txt', content: 'Hello' });
    for (const [path, status, headers] of [
      ['/api/channels', 200],
      [`/media/${sha256}`, 206, { Range: 'bytes=1-2' }],
      ['/api/channels', 401, { Authorization: '' }],
      ['/nowhere', 404],
    ]) {
      const response = await owner.fetch(path, { headers: { Origin, ...headers } });
      expect([response.status, response.headers.get('Access-Control-Allow-Origin')]).toEqual([status, '*']);
      expect(listed(response, 'Access-Control-Expose-Headers')).toEqual(
        expect.arrayContaining(['link', 'retry-after', 'x-reason', 'content-range']),
      );
    }
  });
});

describe('/api/openapi.json', () => {
  let document, described;

  beforeAll(async () => {
    document = await (await fetch(`${relay.url}/api/openapi.json`)).json();
    described = Object.entries(document.paths).flatMap(([path, methods]) =>
      Object.entries(methods).map(([method, operation]) => ({ path, method: method.toUpperCase(), ...operation })),
    );
  });

  test('is valid OpenAPI, and names every operation', async () => {
    expect(await validate(structuredClone(document))).toMatchObject({ valid: true, warnings: [] });
    expect(described.map(({ operationId }) => operationId).sort()).toEqual(CATALOGUE.map(({ name }) => name).sort());
  });

  // The specification forbids it, but the validator does not look.
  test('has no two paths that differ only in the names of their parameters', () => {
    const shapes = Object.keys(document.paths).map((path) => path.replace(/\{\w+\}/g, '{}'));
    expect(shapes.filter((shape, index) => shapes.indexOf(shape) !== index)).toEqual([]);
  });

  test('describes what each read gives, to a client that knows only the document', async () => {
    const [channel, person] = [await owner.channel({ channel_type: 'forum' }), await owner.mint({ person: true })];
    const { sha256 } = await owner.call('upload_attachment', { name: 'a.txt', content: 'Hello' });
    const { event_id } = await person.post(channel, 'Hello, @owner');
    await owner.post(channel, 'Hello', { parent_event_id: event_id, attachments: [sha256] });
    await owner.call('add_reaction', { event_id, emoji: '🌱' });
    await owner.call('pin_message', { event_id });
    await owner.call('open_dm', { pubkeys: [person.pubkey], content: 'Hello' });
    await owner.call('create_invite');
    const agent = await owner.mint();
    await (await owner.mint()).call('send_agent_message', { to: agent.name, kind: 'task', body: 'Hello' });
    const { pubkey } = person;
    const values = { channel_id: channel.id, event_id, sha256, pubkey, pubkeys: pubkey, q: 'hello' };

    const faults = [];
    for (const { method, path, parameters, responses } of described) {
      if (method !== 'GET') continue;
      // A parameter that has no value here names nothing, and shows the form of a refusal.
      const valueFor = (name) => values[name] ?? crypto.randomUUID();
      const needed = parameters.filter((each) => each.in === 'query' && each.required);
      const query = new URLSearchParams(needed.map(({ name }) => [name, valueFor(name)]));
      const reader = path.startsWith('/api/inbox') ? agent : owner;
      const response = await reader.fetch(`${path.replace(/\{(\w+)\}/g, (_, name) => valueFor(name))}?${query}`);
      // Those under /api/agent/ serve only inside a turn.
      const isKnown =
        !path.startsWith('/api/agent/') && parameters.every(({ name, required }) => !required || name in values);
      const { schema } = responses[isKnown ? 200 : 'default'].content['application/json'];
      const validator = new Validator({ ...schema, components: document.components }, '2020-12');
      const { errors } = validator.validate(await response.json());
      if (errors.length > 0 || response.ok !== isKnown) faults.push([path, response.status, errors]);
    }
    expect(faults).toEqual([]);
  });
});
