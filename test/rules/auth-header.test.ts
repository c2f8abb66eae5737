import { expect, test } from 'vitest';
import { decodeAuthHeader } from '../../protocol/auth-events.ts';
import { isRefusal } from '../../protocol/refusal.ts';

test.each(['MQ==', 'MQ=', 'MQ'])('an Authorization header is read whatever its padding: %s', (encoded) => {
  expect(decodeAuthHeader(encoded)).toEqual({ value: 1 });
});

test.each([
  ['stray bits', 'MR'],
  ['a space', 'M Q'],
  ['bytes that are not UTF-8', 'Iv8i'],
])('an Authorization header with %s is refused', (_name, encoded) => {
  expect(isRefusal(decodeAuthHeader(encoded))).toBe(true);
});
