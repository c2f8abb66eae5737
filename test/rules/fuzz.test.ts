import { readFileSync } from 'node:fs';
import { createContext, Script } from 'node:vm';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { chainCommandIn, commandIn } from '../../core/commands.ts';
import { admitToWorkspace, RULES } from '../../core/rulebook.ts';
import { checkSource } from '../../core/scripts/source.ts';
import { parseCondition, passes, variablesOf } from '../../core/workflows/conditions.ts';
import { parseWorkflow } from '../../core/workflows/parse.ts';
import { originOf, secretsOf } from '../../core/workflows/requests.ts';
import { dueTimes, nextDue } from '../../core/workflows/schedule.ts';
import { BLANK_EVENT, ValueError } from '../../core/workflows/scope.ts';
import { asLiteral, render } from '../../core/workflows/templates.ts';
import { parseTerms } from '../../core/workflows/triggers.ts';
import { decodeAuthHeader, verifyBlossomAuth, verifyHttpAuth, verifySocketAuth } from '../../protocol/auth-events.ts';
import { parseClientFrame } from '../../protocol/client-frames.ts';
import { parseEvent, sign } from '../../protocol/event.ts';
import { matches, parseFilters } from '../../protocol/filter.ts';
import { harnessFrameSchema, runBindingSchema } from '../../protocol/harness.ts';
import { mentionedHandles } from '../../protocol/identity.ts';
import { parseSecretKey } from '../../protocol/keys.ts';
import { Kind } from '../../protocol/kinds.ts';
import { Needles } from '../../protocol/needles.ts';
import { checkSchema, fitResult } from '../../protocol/output-schema.ts';
import { isRefusal, parseWith, REFUSAL_TABLE } from '../../protocol/refusal.ts';
import { hasTerms, parseSearch, relevance, snippetOf, spaced } from '../../protocol/search.ts';
import { wordsOf } from '../../protocol/words.ts';
import * as samples from '../support/fuzz-samples.ts';
import {
  FUZZ_TIMEOUT,
  fuzzSettings,
  mutatedDraft,
  mutatedJson,
  mutatedJsonText,
  mutatedText,
  textFrom,
} from '../support/fuzzing.ts';

const HANG_MS = 10_000;
const NOW = 1_800_000_000;
const key = parseSecretKey('1'.repeat(64));
const UUID = '6f1c0b0e-3b1a-4c55-9d0e-0c2f5a7e9b11';
const IDS = {
  CHANNEL: UUID,
  RUN: UUID,
  MESSAGE: 'a'.repeat(64),
  REPLY: 'b'.repeat(64),
  SELF: key.pubkey,
  OTHER: 'c'.repeat(64),
};
const EVENT = sign({ kind: 9, tags: [['h', UUID]], content: 'Hello, two words' }, key, NOW);
const SCOPE = { trigger: { ...BLANK_EVENT, text: 'Hello 42', timestamp: String(NOW) }, steps: {} };

// Only a script's timeout can stop code that never yields.
const [call, watched] = [new Script('work()'), createContext()];

function fuzz(name, arbitraries, check, runs = 300) {
  test(name, FUZZ_TIMEOUT, () => {
    const property = fc.property(...[arbitraries].flat(), (...inputs) => {
      watched.work = () => check(...inputs);
      call.runInContext(watched, { timeout: HANG_MS });
    });
    return fc.assert(property, fuzzSettings(runs));
  });
}

// How a fault of our own code reads, when a `catch` has made a refusal of it.
const OWN_FAULT = /call stack|Cannot read properties|is not a function|is not iterable|Cannot convert/;

/** A refusal must be a short one that blames the input. */
function isAccepted(outcome) {
  if (!isRefusal(outcome)) return true;
  expect(REFUSAL_TABLE[outcome.refused].status).toBeLessThan(500);
  expect(outcome.message).toMatch(/^\S.{0,2000}$/s);
  expect(outcome.message).not.toMatch(OWN_FAULT);
  expect(outcome.hint).toMatch(/\w/);
  return false;
}

test('every kind that has a rule has a sample', () => {
  expect(new Set(samples.DRAFTS.keys())).toEqual(new Set(RULES.keys()));
});

describe('Nostr', () => {
  const frames = [...samples.filled(samples.CLIENT_FRAMES, IDS), ['EVENT', EVENT], ['AUTH', EVENT]];
  fuzz('client frames', mutatedJsonText(frames, ['EVENT', 'REQ', 'AUTH']), (text) => {
    const frame = parseClientFrame(text);
    if (isAccepted(frame.refusal)) expect(frame.type).toBe(JSON.parse(text)[0]);
  });

  fuzz('events', mutatedJson([EVENT]), (value) => {
    const event = parseEvent(value);
    if (isAccepted(event)) expect(value).toMatchObject(event);
  });

  fuzz('filters', mutatedJson(samples.filled(samples.FILTERS, IDS), samples.FILTER_WORDS), (value) => {
    const filters = parseFilters([value]);
    if (isAccepted(filters)) expect(matches(filters[0], EVENT, UUID)).toBeTypeOf('boolean');
  });

  const target = {
    endpoint: 'https://push.example/a',
    keys: { p256dh: 'A'.repeat(87), auth: 'A'.repeat(22) },
    contact: 'mailto:a@b.example',
  };
  const subscription = { tags: [['d', 'f'.repeat(64)]], content: JSON.stringify(target) };
  fuzz('push subscriptions', mutatedDraft(subscription, [['d']], []), (draft) => {
    const change = admitToWorkspace({ event: { ...draft, kind: Kind.pushSubscription }, actor: key.pubkey }, {});
    if (isAccepted(change) && draft.content)
      expect(new URL(JSON.parse(draft.content).endpoint).protocol).toBe('https:');
  });
});

describe('credentials', () => {
  const url = 'https://relay.example/api';
  const tags = [
    ['u', url],
    ['method', 'GET'],
    ['relay', url],
    ['challenge', 'c'],
    ['t', 'get'],
    ['expiration', String(NOW + 60)],
    ['server', 'relay.example'],
  ];
  const kinds = [Kind.httpAuth, Kind.socketAuth, Kind.sessionAuth, Kind.blossomAuth];
  const verdicts = (value) => [
    verifyHttpAuth(value, { url, method: 'GET', body: new Uint8Array() }, NOW),
    verifySocketAuth(value, url, 'c', NOW),
    verifyBlossomAuth(value, 'get', url, NOW),
  ];
  const events = kinds.map((kind) => sign({ kind, tags, content: '' }, key, NOW));
  const headers = fc.oneof(
    mutatedText(events.map((event) => btoa(JSON.stringify(event)))),
    mutatedJsonText(events).map((json) => Buffer.from(json).toString('base64')),
  );
  fuzz('a changed header passes only if it holds what was signed', headers, (header) => {
    const decoded = decodeAuthHeader(header);
    if (isAccepted(decoded))
      for (const event of verdicts(decoded.value).filter(isAccepted)) expect(events).toContainEqual(event);
  });

  const drafts = mutatedDraft({ tags }, [...tags, ['payload', '']], ['://', '[::1]', 'localhost']);
  fuzz(
    'signed events with any tags',
    [fc.constantFrom(...kinds), drafts],
    (kind, draft) => {
      expect(verdicts(sign({ kind, ...draft }, key, NOW)).filter(isAccepted).length).toBeLessThanOrEqual(1);
    },
    100,
  );
});

describe('text', () => {
  const texts = mutatedText(
    ['Hello, two words. '.repeat(20), `${'日本語のテキスト'.repeat(30)} Ünïcode`],
    samples.SEARCH_WORDS,
  );
  fuzz('searches', [mutatedText(samples.SEARCHES, samples.SEARCH_WORDS), texts], (query, text) => {
    const { terms } = parseSearch(query);
    expect(hasTerms(terms, query)).toBe(true);
    expect(relevance(terms, spaced(wordsOf(text)))).toBeGreaterThanOrEqual(0);
    const snippet = snippetOf(terms, text);
    expect(snippet.length).toBeLessThanOrEqual(202);
  });

  fuzz('words hold nothing that the full-text index takes for syntax', texts, (text) => {
    for (const word of wordsOf(text)) expect(word).toMatch(/^(?:[\p{L}\p{N}\p{M}]+|\p{Extended_Pictographic})$/u);
  });

  const fewLetters = (maxLength) =>
    fc.string({ unit: fc.constantFrom('a', 'b', '🌱'), minLength: 1, maxLength, size: 'max' });
  fuzz(
    'needles are counted as a plain search counts them',
    [fc.array(fewLetters(4)), fewLetters(40)],
    (needles, text) => {
      const counts = needles.map((needle) => [...text.matchAll(new RegExp(`(?=${needle})`, 'gu'))].length);
      expect(new Needles(needles).countIn(text)).toEqual(counts);
    },
  );

  fuzz(
    'mentions and commands',
    mutatedText(['@ada !cancel', 'Hi @Bob-2, `@eve` a@b.c @scope/name'], ['@', '```', '!stop']),
    (text) => {
      for (const handle of mentionedHandles(text)) expect(handle).toMatch(/^[a-z0-9]([\w.-]*[a-z0-9])?$/);
      if (commandIn(text) ?? chainCommandIn(text)) expect(text).toContain('!');
    },
  );
});

describe('workflows', () => {
  const example = (name) => readFileSync(new URL(`../../examples/${name}`, import.meta.url), 'utf8');
  const sources = [example('deploy-approval.yaml'), example('stand-up.yaml'), samples.MANUAL_WORKFLOW];
  const YAML_WORDS = [
    '&a ',
    '*a',
    '<<: ',
    '? ',
    '- ',
    ': ',
    '!!binary ',
    '!!set ',
    '!!timestamp ',
    '---\n',
    '|\n',
    '\n  ',
    'on',
    'action',
    'body',
  ];

  /** What the relay does with a definition that it has accepted, short of sending anything. */
  function useIfAccepted(parsed) {
    if (!isAccepted(parsed)) return;
    const { trigger, steps } = JSON.parse(JSON.stringify(parsed.definition));
    if (trigger.filter) expect(passes(parseCondition(trigger.filter), variablesOf(SCOPE))).toBeTypeOf('boolean');
    if (trigger.on === 'schedule') {
      const first = nextDue(trigger, Date.now(), Date.now());
      expect(first).toBeGreaterThan(Date.now() - 60_000);
      expect(dueTimes(trigger, first, first + 7_200_000).due.length).toBeLessThanOrEqual(61);
    }
    for (const step of steps) {
      try {
        if (step.text) render(step.text, SCOPE);
        if (step.url) isAccepted(originOf(step.url, []));
        if (step.url) expect(secretsOf(step)).toBeInstanceOf(Array);
      } catch (error) {
        expect(error).toBeInstanceOf(ValueError);
      }
    }
  }

  fuzz('as text', mutatedText(sources, YAML_WORDS), (source) => useIfAccepted(parseWorkflow(source)));

  fuzz(
    'as data',
    mutatedJson(
      sources.map((source) => parse(source)),
      YAML_WORDS,
    ),
    (data) => useIfAccepted(parseWorkflow(stringify(data))),
  );

  const triggerWith = (when, prompt = 'Go') => parseTerms({ name: 'a', when, agent: 'ada', prompt }, UUID);

  const conditions = mutatedText(
    [
      'str_contains(trigger_text, "a") && size(trigger.author) > 3',
      'int(trigger_timestamp) % 2 == 0 ? has(trigger.emoji) : !("a" in trigger_text.split(" "))',
    ],
    [
      'trigger_text',
      '.substring(',
      '[0]',
      '{"a": 1}',
      '.?',
      ' + ',
      '1u',
      'b"a"',
      '||',
      'null',
      'string(',
      '.map(a, a)',
    ],
  );
  fuzz('conditions', conditions, (filter) => useIfAccepted(triggerWith({ on: 'message_posted', filter })));

  const TEMPLATE_WORDS = [
    '{{',
    '}}',
    '{%',
    '%}',
    '-}}',
    '(1..9)',
    '[0]',
    '| date: "%Y"',
    '| split: ""',
    '| slice: ',
    '| sample',
    '| map: "a"',
    'trigger',
    'secrets.a',
  ];
  const templates = mutatedText(
    ['Hi {{trigger.text | truncate(8) | upcase}} {{ trigger["author"] | default: "x" | append: trigger.emoji }}'],
    TEMPLATE_WORDS,
  );
  fuzz('templates', templates, (text) => {
    const steps = [{ id: 'a', action: 'send_message', text }];
    useIfAccepted(parseWorkflow(JSON.stringify({ name: 'a', trigger: { on: 'manual' }, steps })));
  });

  fuzz('any text can be made a template that gives it', textFrom(TEMPLATE_WORDS), (text) => {
    expect(render(asLiteral(text), SCOPE)).toBe(text);
  });

  const SCHEDULE_WORDS = ['*', '/', 'L', 'W', '#5', '?', '+', '31', '60', 'feb', 'sun', '@daily', ' ', '2099', 'Z'];
  const schedules = fc.oneof(
    ...Object.entries({
      cron: ['30 9 * * 1-5', '0 */15 0-6,22 L jan-jun mon#2', '0 0 29 2 *'],
      interval: ['90s', '2h'],
      weekly: ['mon, wed-fri 9:30'],
      at: ['2099-01-31T09:30', '2099-03-29 02:30:00.5+01:00'],
    }).map(([form, texts]) =>
      fc.record({
        [form]: mutatedText(texts, SCHEDULE_WORDS),
        timezone: fc.constantFrom('UTC', 'Europe/Berlin', 'Australia/Lord_Howe', '+05:45'),
      }),
    ),
  );
  fuzz('schedules', schedules, (schedule) => useIfAccepted(triggerWith({ on: 'schedule', ...schedule })));

  const SCRIPT_WORDS = [
    'import ',
    'export ',
    'class A {',
    'Date.now()',
    '`${',
    '/*',
    '=>',
    'await ',
    'using ',
    '#a',
    '...',
    '\\u{',
    'new ',
  ];
  fuzz('scripts', mutatedText([example('research.js'), 'export default (a) => a'], SCRIPT_WORDS), (source) => {
    if (isAccepted(checkSource(source))) expect(source).toContain('default');
  });
});

describe('agents', () => {
  const results = mutatedJsonText([{ id: 'A1' }, [1, 'a', 'a@b.example'], 2.5]);
  const schemas = mutatedJson(samples.SCHEMAS, samples.SCHEMA_WORDS).filter(
    (schema) => schema instanceof Object && !Array.isArray(schema),
  );
  fuzz('output schemas and results', [schemas, results], (schema, result) => {
    if (!isAccepted(checkSchema(schema))) return;
    const fitted = fitResult(schema, result);
    if (isAccepted(fitted)) expect(result).toContain(fitted);
  });

  fuzz('harness frames', mutatedJson(samples.filled(samples.HARNESS_FRAMES, IDS)), (value) => {
    const frame = parseWith(harnessFrameSchema, value, 'harness frame');
    if (isAccepted(frame)) expect(harnessFrameSchema.parse(frame)).toEqual(frame);
  });

  fuzz("a run's header", mutatedText([`${UUID} 1 0 answer`]), (header) => {
    const binding = parseWith(runBindingSchema, header, 'header');
    if (isAccepted(binding)) expect([binding.lease.number, binding.steered].every(Number.isSafeInteger)).toBe(true);
  });
});
