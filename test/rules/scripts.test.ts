import { describe, expect, test } from 'vitest';
import { checkSource } from '../../core/scripts/source.ts';
import { CATALOGUE } from '../../operations/catalogue.ts';
import { isOfferedInRuns, isReadOnly } from '../../operations/operation.ts';
import { LIMITS } from '../../protocol/limits.ts';

const around = (body) => `export default async function (input, ctx) {\n${body}\n}`;

describe("a script's source", () => {
  test.each([
    ['Date.now()', 'Date.now', 'ctx.now'],
    ['new Date()', 'Date()', 'ctx.now'],
    ['Date()', 'Date()', 'ctx.now'],
    ['Math.random()', 'Math.random', 'input'],
    ['setTimeout(() => {}, 1)', 'setTimeout', 'ctx.sleep'],
    ['await fetch("https://example.com")', 'fetch', 'call_webhook'],
    ['await import("fs")', 'import', 'all the code'],
    ['eval("1")', 'eval', 'all the code'],
    ['new Function("1")', 'Function', 'all the code'],
  ])('is refused for %s, with the line and what to use instead', (body, name, advice) => {
    expect(checkSource(around(body))).toMatchObject({
      message: `line 2 of the script: ${name} is not available`,
      hint: expect.stringContaining(advice),
    });
  });

  test.each([
    ['import fs from "fs"; export default () => 1', /line 1.*import is not/],
    ['export * from "x"; export default () => 1', /import is not/],
    ['async function main() {}', /no default export/],
    [around('\nconst a: number = 1'), /line 3 of the script: Missing initializer in const declaration$/],
    [around(`${'('.repeat(100_000)}1${')'.repeat(100_000)}`), /line \d/],
    [around(`//${'x'.repeat(LIMITS.scriptBytes)}`), /too large/],
  ])('is refused if it is no module of its own (%#)', (source, message) => {
    expect(checkSource(source).message).toMatch(message);
  });

  test.each([
    around('return new Date(await ctx.now()).toISOString()'),
    around('// fetch, Date.now()\nreturn { fetch: "eval", text: input.process }'),
    around('const process = (item) => item; return process(1)'),
    'const main = () => 1; export { main as default }',
    `\uFEFF${around('return 1').replaceAll('\n', '\r\n')}`,
  ])('may only look as if it did such things (%#)', (source) => {
    expect(checkSource(source)).toBeUndefined();
  });
});

test('each tool that a run may repeat after a crash reads, signs, has a key, or sets a state', () => {
  const others = CATALOGUE.filter(isOfferedInRuns).filter(
    (operation) =>
      !isReadOnly(operation) &&
      !operation.signs &&
      !('idempotency_key' in operation.input.shape) &&
      operation.route.method === 'POST',
  );
  // A file is stored under its hash, and the others end something that can end only once.
  expect(others.map(({ name }) => name).sort()).toEqual([
    'cancel_run',
    'cancel_task',
    'complete_task',
    'recover_channel',
    'reply_inbox_item',
    'resolve_inbox_item',
    'upload_attachment',
  ]);
});
