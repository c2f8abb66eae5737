import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { toolsFor } from '../../mcp/tools.ts';
import { SCOPES } from '../../protocol/identity.ts';
import { SOFTWARE } from '../../protocol/software.ts';
import { layerFaults } from '../../scripts/checks/layers.ts';
import { referenceDocs } from '../../scripts/checks/reference-docs.ts';

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');

describe('the check of directions', () => {
  test.each([
    [
      'an import upwards',
      { 'core/a.ts': "import { b } from '../platform/b.ts';" },
      /core\/a.ts may not import platform/,
    ],
    ['a type imported upwards', { 'protocol/a.ts': "import type { B } from '../core/b.ts';" }, /may not import core/],
    [
      "another object's code",
      { 'durable-objects/agent/a.ts': "import { b } from '../channel/b.ts';" },
      /may not import/,
    ],
    [
      'a call back',
      { 'durable-objects/channel/a.ts': 'this.#objects\n  .agent(key, call)' },
      /channel object may not call the agent/,
    ],
    [
      'a call to its own kind',
      { 'durable-objects/channel/a.ts': 'objects.log(name, call)' },
      /may not call the channel/,
    ],
    [
      'a call back through a helper',
      {
        'durable-objects/index/a.ts': "import { b } from '../../platform/b.ts';",
        'platform/b.ts': 'objects.channel(id, call)',
      },
      /index object may not call the channel object, as it does in platform\/b.ts/,
    ],
    ['a stub made directly', { 'workers/a.ts': 'env.CHANNEL.get(id)' }, /through platform\/objects.ts/],
  ])('finds %s', (_name, sources, fault) => {
    expect(layerFaults(new Map(Object.entries(sources)))).toEqual([expect.stringMatching(fault)]);
  });
});

test.each(Object.keys(referenceDocs()))('docs/%s is what `npm run generate` writes', (file) => {
  expect(read(`docs/${file}`)).toBe(referenceDocs()[file]);
});

test('the programs report the version of the package', () => {
  expect(JSON.parse(read('package.json'))).toMatchObject(SOFTWARE);
});

test('the whole tool list stays under 40 KB', () => {
  const tools = toolsFor({ type: 'person', scopes: SCOPES });
  const asRead = tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema }));
  expect(Buffer.byteLength(JSON.stringify(asRead))).toBeLessThan(40_000);
});
