import { expect, test } from 'vitest';
import { mentionedHandles } from '../../protocol/identity.ts';

test.each([
  ['@ada', ['ada']],
  ['Thanks, @Ada. And @bob-2!', ['ada', 'bob-2']],
  ["(@ada), **@bob**, @eve's and @ada", ['ada', 'bob', 'eve']],
  ['@a.b_c-- and @ada:', ['a.b_c', 'ada']],
  ['请@ada看看', ['ada']],
  ['ada@example.org, @ada@example.org', []],
  ['https://example.org/@ada and @scope/package', []],
  ['`@ada` and\n```\n@bob\n```\n@eve', ['eve']],
  ['@ alone', []],
])('%j mentions %j', (text, handles) => {
  expect(mentionedHandles(text)).toEqual(handles);
});
