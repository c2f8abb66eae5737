import { expect, test } from 'vitest';
import { isSproutTool } from '../../agent/turns/tool-use.ts';
import { answerPermission } from '../../harness/permissions.ts';

test.each([
  [{ name: 'mcp__sprout__send_message', title: 'Send a message' }, true],
  [{ title: 'sprout_get_thread', kind: 'other' }, true],
  [{ title: 'sprout: whoami', kind: 'execute', rawInput: { server: 'sprout', tool: 'whoami' } }, true],
  [{ title: 'sprout_whoami', kind: 'execute' }, false],
  [{ title: 'sprout_whoami', rawInput: { command: 'make' } }, false],
  [{ title: 'sprout_whoami', kind: 'edit' }, false],
  [{ title: 'sprout_whoami', kind: 'search' }, false],
  [{ name: 'WebFetch', title: 'sprout_whoami' }, false],
  [{ title: 'mcp__other__send_message', rawInput: { server: 'sprout', tool: 'send_message' } }, false],
  [{ title: 'mcp__sprout__send_message && make' }, false],
  [{ title: 'mcp__sprout__no_such_tool' }, false],
])('%j is ours: %s', (call, ours) => {
  expect(isSproutTool({ toolCallId: 'id', ...call })).toBe(ours);
});

test('a request with no fitting option is cancelled, not granted', () => {
  const options = [{ kind: 'allow_always', optionId: 'yes' }];
  expect(answerPermission({ options }, 'allow_once')).toEqual({ outcome: { outcome: 'cancelled' } });
});
