import { expect, test } from 'vitest';
import { reportOf } from '../../harness/faults.ts';

test.each([
  ['You exceeded your current quota', 'paused'],
  ['5-hour limit reached', 'paused'],
  ['Your credit balance is too low', 'paused'],
  ['Rate limit reached for requests', 'faulted'],
  ['Context limit reached', 'faulted'],
  ['EDQUOT: disk quota exceeded', 'faulted'],
  ['Overloaded, retry in 400 ms', 'faulted'],
  ['socket hang up', 'faulted'],
  ['unexpected status 401', 'failed'],
  ['The model gpt-0 does not exist', 'failed'],
])('after %j a run is %s', (message, result) => {
  expect(reportOf({ code: -32603, message }).result).toBe(result);
});

test('a pause lasts until the reset that the agent names, unless that has passed', () => {
  const secondsUntil = (resetsAt) =>
    reportOf({ code: -32003, message: 'Spent', data: { resetsAt } }, 1_000_000).seconds;
  expect([1060, new Date(1_090_000).toISOString(), 900].map(secondsUntil)).toEqual([60, 90, undefined]);
});

test('a key that the provider quotes does not reach the asker', () => {
  const { reason } = reportOf({
    message: 'Internal error',
    data: { details: `Incorrect API key: sk-${'a1'.repeat(20)}` },
  });
  expect(reason).toBe('Internal error: Incorrect API key: …');
});

test("nor does a path on the agent's machine, though a link does", () => {
  const { reason } = reportOf({
    message: 'Bad key in /home/me/creds.json or ~/.config/key, see https://example.com/docs/keys',
  });
  expect(reason).toBe('Bad key in … or …, see https://example.com/docs/keys');
});

test.each([
  ['Try again in 2 hours.', 7200],
  ['Try again in 1 day 2 hours and 5 minutes', 93_900],
  ['Your quota resets in 1h30m', 5400],
  ['Try again later', undefined],
])('%j is a pause of %s seconds', (words, seconds) => {
  expect(reportOf({ message: `You have hit your usage limit. ${words}` })).toMatchObject({ result: 'paused', seconds });
});
