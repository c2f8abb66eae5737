import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { shownPartOf } from '../../agent/long-results.ts';
import { throughTrigger } from '../../core/causes.ts';
import { LIMIT_TABLE, LIMITS } from '../../protocol/limits.ts';
import { INPUT_TRIALS, ROUGH_TRIALS, STORE_TRIALS } from '../support/limit-trials.ts';

/** The test's file, words of its title, and the limits that it passes. */
const TRIED_ELSEWHERE = [
  ['objects/limits', 'an invite lasts up to its limit', 'inviteDays'],
  ['objects/limits', 'frames past those that a socket may have', 'eventsInFlight defaultStoredEvents storedEvents'],
  ['objects/limits', 'a page ends early', 'pageBytes'],
  ['objects/overload', 'writes that pile up', 'bytesInFlight gatewayBytesInFlight'],
  ['objects/overload', 'takes nothing for half a minute', 'stalledBytes stalledSeconds'],
  ['objects/no-bucket', 'without R2, a larger file', 'smallFileBytes'],
  ['objects/oauth-store', "registrations stop at the day's allowance", 'registrationsPerDay'],
  ['objects/oauth-store', 'a registration that is too large', 'registrationBytes'],
  ['objects/leases', 'a run whose harnesses keep going silent', 'runAttempts'],
  ['objects/leases', 'the runs of one root stop at their limit', 'runsPerRoot'],
  ['objects/leases', 'stop at their hourly limit', 'selfStartedRunsPerHour'],
  ['objects/runners', 'the pool runs 32 at once', 'runningWorkflows'],
  ['objects/search', 'past the ranked window', 'searchWindow'],
  ['objects/hosted', 'old sessions are erased', 'hostedSessionDays'],
  ['rules/admission', 'a full channel takes nobody', 'membersPerChannel'],
  ['rules/admission', 'past the depth limit', 'threadDepth'],
  ['rules/workflows', 'catches up on an hour at most', 'catchUpSeconds'],
  ['rules/limits', 'triggers fire one another up to', 'triggersInARow'],
  ['rules/limits', 'a result is kept whole up to', 'keptResultLength'],
  ['e2e/overload', 'stop reading are cut off', 'unreadBytes'],
  ['e2e/features', 'unread and mention counts stop at their limit', 'unreadCount'],
  ['e2e/files', 'takes 50 MB, and refuses one byte more', 'fileBytes'],
  ['e2e/runs', 'a backlog is worked off in runs of up to 50', 'asksPerRun'],
  ['e2e/chains', 'goes on at one word from a person, for as long again', 'mentionsInARow'],
  ['e2e/guardrails', 'a fourth open task is refused', 'openTasks'],
  ['e2e/guardrails', 'the fifth hop is refused', 'taskHops'],
  ['e2e/guardrails', 'the seventh reply is refused', 'repliesPerTask'],
  ['e2e/delegation', 'is reminded three times', 'taskReminders'],
  ['e2e/inbox-queue', 'the ninth frame is deferred', 'stackDepth'],
  ['e2e/workflows', 'has limits of size and time', 'webhookResponseBytes'],
  [
    'e2e/scripts',
    'fails with a clear error',
    'scriptMemoryBytes scriptFuel scriptFuelInAll journalEntries effectBytes',
  ],
  ['e2e/scripts', 'a signal that its target refuses', 'pendingSignals'],
  ['e2e/scripts', 'there are ten of them, three deep', 'childRuns childDepth'],
  ['e2e/scripts', 'three times at most', 'resultRetries'],
  ['e2e/sprout-agent', 'ends a turn that never stops calling', 'stepsPerTurn'],
  ['e2e/sprout-agent', 'open steps bring three continuations', 'continuations'],
  ['e2e/sprout-agent', 'cuts a long result in the middle', 'shownResultLength'],
  ['e2e/built-in', 'reads the web through MediaWiki', 'webPageBytes'],
  ['e2e/hosted', 'its memory has a quota', 'memoryBytes'],
  ['e2e/hosted', 'eight turns run at once, four of one agent', 'runningHostedTurns turnsPerHostedAgent'],
];

const NOT_TRIED = {
  'It is a time that the relay waits, and no size of an input': `presenceSeconds accessTokenSeconds idleGrantDays
    offerSeconds leaseSeconds leaseGraceSeconds longestWebhookSeconds scriptSeconds webSeconds executeSeconds
    hostedTurnSeconds`,
  'It is a default, which a caller may pass': 'defaultDeadlineHours webhookSeconds hostedDailyTokens',
  'It refuses nothing, and only shortens what the relay shows': `unreadWindow promptMessages promptBytes inboxItems
    inboxBodyLength notesPerTurn traceTextLength memoryIndexLength`,
  'It refuses nothing, and only makes work wait its turn': 'openEffects',
  'Reaching it takes tens of thousands of signed events': 'gatewayEventsInFlight countedEvents inboxHistory',
};

test('each limit is tried, or listed with the reason why not, once', () => {
  const listed = [...TRIED_ELSEWHERE.map(([, , names]) => names), ...Object.values(NOT_TRIED)].join(' ').split(/\s+/);
  const tried = [INPUT_TRIALS, ROUGH_TRIALS, STORE_TRIALS].flatMap(Object.keys);
  expect([...tried, ...listed].sort()).toEqual(Object.keys(LIMIT_TABLE).sort());
});

test('the tests that the list names exist', () => {
  const sourceOf = (file) => readFileSync(new URL(`../${file}.test.ts`, import.meta.url), 'utf8');
  const isThere = ([file, title]) =>
    sourceOf(file)
      .replace(/^const TRIED_ELSEWHERE.*?^\];/ms, '')
      .includes(title);
  expect(TRIED_ELSEWHERE.filter((row) => !isThere(row))).toEqual([]);
});

test('triggers fire one another up to their limit', () => {
  const after = (count) => throughTrigger({ triggers: Array.from({ length: count }, (_, n) => `${n}`) }, 'next');
  expect(after(LIMITS.triggersInARow - 1).triggers).toHaveLength(LIMITS.triggersInARow);
  expect(after(LIMITS.triggersInARow).message).toContain(`${LIMITS.triggersInARow} others in a row`);
});

test('a result is kept whole up to its limit, and no more of a longer one', () => {
  const shelf = new Map();
  const keptOf = (length) =>
    shownPartOf({ put: shelf.set.bind(shelf) }, '1', 'x'.repeat(length)) && shelf.get('result-1');
  expect(keptOf(LIMITS.keptResultLength)).toHaveLength(LIMITS.keptResultLength);
  expect(keptOf(30 * LIMITS.keptResultLength).length).toBeLessThanOrEqual(LIMITS.keptResultLength);
});
