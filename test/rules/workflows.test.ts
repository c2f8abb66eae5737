import { describe, expect, test } from 'vitest';
import { parseCondition } from '../../core/workflows/conditions.ts';
import { parseWorkflow } from '../../core/workflows/parse.ts';
import { originOf, requestOf, withoutSecrets } from '../../core/workflows/requests.ts';
import { dueTimes } from '../../core/workflows/schedule.ts';
import { render } from '../../core/workflows/templates.ts';
import { isPrivateHost } from '../../protocol/outgoing.ts';
import { refusalText } from '../../protocol/refusal.ts';

const CLEAN = `name: greet
enabled: true
trigger:
  on: message_posted
  filter: str_contains(trigger_text, "hi")
steps:
  - id: first
    action: send_message
    text: |
      Hello,
      {{trigger.author}}
  - id: second
    action: delay
    duration: 90
`;

describe('a definition', () => {
  test.each([
    ['saved on Windows', `\uFEFF${CLEAN.replaceAll('\n', '\r\n')}`],
    [
      'with markers, comments and quoted keys',
      `%YAML 1.2\n---\n# Hi\n${CLEAN.replace('  on:', '  "on":').replace('true', 'yes')}...\n`,
    ],
    ['under YAML 1.1, where on is true', `%YAML 1.1\n---\n${CLEAN}`],
    ['as JSON', JSON.stringify(parseWorkflow(CLEAN).definition)],
    ['with a merge key', CLEAN.replace('action: delay', '<<: {action: delay}')],
  ])('%s is the same workflow', (_name, source) => {
    expect(parseWorkflow(source).definition).toEqual(parseWorkflow(CLEAN).definition);
    expect(parseWorkflow(source).definition.steps).toHaveLength(2);
  });

  test.each([
    ['    text: |', '    txet: |', /line 9 .*unknown key "txet"\. Did you mean text/],
    ['trigger:', 'triger:', /line 3 .*Did you mean trigger/],
    ['message_posted', 'message_postd', /line 4 .*Did you mean message_posted/],
    ['action: delay', 'action: sleep', /line 13 .*unknown action "sleep".*delay/],
    ['    duration: 90', '    params: {duration: 90}', /line 14 .*in the step itself/],
    ['    duration: 90\n', '', /line 12 .*duration is missing/],
    ['90', '31d', /line 14 .*30 days/],
    ['90', 'soon', /line 14 .*such as 90s/],
    ['90', '{{trigger.text}}', /line 14 .*Put it in quotes/],
    ['id: second', 'id: first', /line 12 .*an earlier step has this id/],
    ['trigger.author', 'trigger.auther', /line 9 .*Did you mean trigger.author/],
    ['trigger.author', 'steps.second.output.slept_secs', /line 9 .*names nothing/],
    ['trigger.author', 'secrets.KEY', /line 9 .*Only a call_webhook/],
    ['trigger.author', 'trigger.author | shout', /line 9 .*shout/],
    ['Hello,', '{% if true %}x{% endif %}', /line 9 .*tags/],
    ['trigger_text', 'trigger_txt', /line 5 .*Did you mean trigger.text/],
    ['"hi")', '"hi"', /line 5 /],
    ['str_contains(trigger_text, "hi")', 'trigger_text', /line 5 .*neither true nor false/],
    ['str_contains(trigger_text, "hi")', 'trigger_text.matches("(a+)+$")', /line 5 .*not available/],
    [
      'str_contains(trigger_text, "hi")',
      'trigger_text.split("").join(trigger_text) == ""',
      /line 5 .*join.*not available/,
    ],
    ['str_contains', '! str_contains', /line 5 .*drops a !.*quotes/],
    ['trigger.author', 'trigger_author', /line 9 .*Did you mean trigger.author/],
    ['trigger.author', 'trigger.author | url_encode', /line 9 .*escaped for its place/],
    ['90', '#ops', /line 14 .*no value.*quotes/],
    ['  on: message', '\ton: message', /line 4 .*[Tt]ab/],
    ['enabled: true', 'name: again', /line 2 .*unique/],
    [/on: m.*\n.*/, 'on: schedule\n  cron: 61 * * * *', /line 5 .*minute/],
    [/on: m.*\n.*/, 'on: schedule\n  cron: "* * * * * *"', /line 5 .*once a minute/],
    [/on: m.*\n.*/, 'on: schedule\n  cron: 0 9 * * *\n  timezone: Mars/Base', /line 6 .*time ?zone/i],
    [/on: m.*\n.*/, 'on: schedule\n  interval: 10s', /line 5 .*from 60 seconds/],
    [/^.*$/s, '- a list', /line 1 .*expected object/],
    [/^.*$/s, 'name: &a [*a]', /line 1 .*aliases/],
    ['Hello,', 'x'.repeat(70_000), /too large/],
  ])('with mistake %# is refused with its line and a way out', (right, wrong, refusal) => {
    expect(refusalText(parseWorkflow(CLEAN.replace(right, () => wrong)))).toMatch(refusal);
  });
});

test("the guide's filters work in its spelling, and a value is never a template", () => {
  const trigger = { text: '{{trigger.author}} and more', author: 'abcdef0123456789abcdef' };
  expect(render('{{trigger.text | truncate(21)}} {{ trigger.author | truncate_pubkey }}', { trigger, steps: {} })).toBe(
    '{{trigger.author}}... abcdef...abcdef',
  );
});

describe('a value stays a value', () => {
  const value = '", "admin": true} &b=1#\r\nX-Evil: é/../$&';
  const request = (step, text = value) =>
    requestOf({ method: 'POST', url: 'https://example.com/', ...step }, { trigger: { text }, steps: {} }, 'key');

  test('in a URL and a header', () => {
    const { url, headers } = request({
      url: 'https://example.com/a/{{trigger.text}}?q={{trigger.text}}',
      headers: { 'X-Text': '{{trigger.text}}' },
    });
    const { pathname, searchParams } = new URL(url);
    expect([pathname.split('/').map(decodeURIComponent), [...searchParams]]).toEqual([
      ['', 'a', value],
      [['q', value]],
    ]);
    expect([...headers.keys()]).toEqual(['idempotency-key', 'x-text']);
    expect(() => request({ url: 'https://example.com/a/{{trigger.text}}/b' }, '..')).toThrow(/only dots/);
  });

  test.each([
    [{ a: ['{{trigger.text}}'], n: 1 }, value, { a: [value], n: 1 }],
    ['{"a": "say \\"{{trigger.text}}", "b": {{trigger.text}}}', value, { a: `say "${value}`, b: value }],
    ['[{{trigger.text}}]', '1,2', ['1,2']],
    ['{"n": {{trigger.text}}}', '12', { n: 12 }],
  ])('in JSON body %#', async (body, text, json) => {
    const made = request({ body }, text);
    expect([await made.json(), made.headers.get('Content-Type')]).toEqual([json, 'application/json']);
  });

  test('in a form', async () => {
    const form = await request({
      body: 'a={{trigger.text}}',
      headers: { 'content-type': 'application/x-www-form-urlencoded' },
    }).formData();
    expect([...form]).toEqual([['a', value]]);
  });

  test.each([
    'https://{{trigger.text}}/',
    'https://example.com{{trigger.text}}',
    'https://a@example.com/',
    'ftp://example.com/',
    'https://example.com /a',
    '{{trigger.text}}',
  ])('and cannot choose the host in %s', (url) => expect(originOf(url, []).refused).toBe('invalid_input'));
});

test('private addresses are refused in every spelling, unless the operator lists them', () => {
  const hosts =
    '127.0.0.1 2130706433 0x7f.1 10.0.0.1 172.16.0.1 192.168.1.1 169.254.0.1 100.64.0.1 0.0.0.0 [::1] [::ffff:10.0.0.1] [fd00::1] localhost localhost. a.localhost printer db.internal';
  for (const host of hosts.split(' ')) expect(originOf(`http://${host}/`, []).refused, host).toBe('forbidden');
  expect(['example.com', '93.184.216.34', '[2606:2800::1]'].map(isPrivateHost)).toEqual([false, false, false]);
  expect(['http://10.0.0.1:81/', 'http://10.0.0.1:82/'].map((url) => originOf(url, ['10.0.0.1:81']).refused)).toEqual([
    undefined,
    'forbidden',
  ]);
});

test('a secret that a server echoes is taken out', () => {
  expect(withoutSecrets('a"b/c a\\"b/c a%22b%2Fc', ['a"b/c'])).toBe('[secret] [secret] [secret]');
});

describe('a schedule', () => {
  const at = (time) => Date.parse(`2027-03-27T${time}Z`);

  test.each([{ interval: '20m' }, { cron: '*/20 * * * *' }])('%o catches up on an hour at most', (schedule) => {
    expect(dueTimes(schedule, at('01:00'), at('09:10'))).toEqual({
      due: ['08:20', '08:40', '09:00'].map(at),
      next: at('09:20'),
    });
  });

  test('keeps to the local time across a change of the clocks', () => {
    const { next } = dueTimes({ cron: '30 9 * * *', timezone: 'Europe/Berlin' }, at('08:30'), at('08:30'));
    expect(new Date(next).toISOString()).toBe('2027-03-28T07:30:00.000Z');
  });
});

test.each([
  ['str_contains(trigger_text, "a") && trigger_author != ""', 'a'],
  ['trigger_author != "" && str_ends_with(trigger_text, "b")', 'b'],
  ['str_contains(trigger_text, "a") || true', ''],
  ['!str_contains(trigger_text, "a")', ''],
  ['str_contains(trigger_author, "a")', ''],
  ['str_contains("a", trigger_text)', ''],
])('a text is passed over for %s only if it lacks "%s"', (filter, needle) => {
  expect(parseCondition(filter).needle).toBe(needle);
});

test('a number stays as it was written where text is meant, and a filter may fail on some texts', () => {
  const steps =
    '[{id: 1, action: add_reaction, emoji: +1}, {id: 2, action: call_webhook, url: "https://a.example", timeout_secs: 5, body: {n: 1.10}}]';
  const { definition } = parseWorkflow(
    `name: 1.10\ntrigger: {on: message_posted, filter: 'trigger_text.split(" ")[1] == "prod"'}\nsteps: ${steps}`,
  );
  expect(definition).toMatchObject({
    name: '1.10',
    steps: [
      { id: '1', emoji: '+1' },
      { timeout_secs: 5, body: { n: 1.1 } },
    ],
  });
});
