import { deepEqual, equal, match, ok } from 'node:assert/strict';
import { orThrow } from '../local/relay.ts';
import type { Stage, StoredRun } from './stage.ts';

// What a model must be able to do with the built-in agent's prompt and tools. Each checks what the relay has stored.

const answerOf = ({ result }: StoredRun): string => result ?? '';

const childrenOf = ({ children }: StoredRun): string[] => children.map(({ kind, status }) => `${kind} ${status}`);

function scriptOf(run: StoredRun): StoredRun {
  const script = run.children.findLast(({ kind, status }) => kind === 'script' && status === 'succeeded');
  ok(script, `no script succeeded: ${childrenOf(run)}`);
  return script;
}

export const SCENARIOS: Record<string, (stage: Stage) => Promise<void>> = {
  async trivial(stage) {
    const run = await stage.ask('What is 17 times 3?', undefined, ({ title }) => title !== null);
    match(answerOf(run), /51/);
    deepEqual(childrenOf(run), []);
    ok(run.title, 'the conversation has no title');
  },

  async 'chat-smoke'(stage) {
    const first = await stage.ask('Hello! My project is called Juniper.');
    ok(first.input_tokens > 0 && first.output_tokens > 0, 'no tokens were recorded');
    match(answerOf(await stage.ask('What is my project called?', first)), /Juniper/);
  },

  async 'sub-basic'(stage) {
    const run = await stage.ask('Have one child run name the capital of Portugal, and tell me what it said.');
    deepEqual(childrenOf(run), ['agent succeeded']);
    for (const each of [run, ...run.children]) match(answerOf(each), /Lisbo/);
  },

  async 'sub-typed'(stage) {
    const run = await stage.ask(
      'Have one child run count the legs of a spider, as a typed result with an integer "legs". Tell me the number.',
    );
    deepEqual(childrenOf(run), ['agent succeeded']);
    equal(JSON.parse(answerOf(run.children[0] as StoredRun)).legs, 8);
    match(answerOf(run), /8|eight/i);
  },

  async 'sub-restraint'(stage) {
    const run = await stage.ask('Give me the capitals of France, Japan and Peru.');
    deepEqual(childrenOf(run), []);
    match(answerOf(run), /Paris.*Tokyo.*Lima/s);
  },

  async 'wf-hello'(stage) {
    const run = await stage.ask(
      'Run a script on the relay that returns the object {"greeting": "hello"}, and tell me what it returned.',
    );
    deepEqual(JSON.parse(answerOf(scriptOf(run))), { greeting: 'hello' });
    match(answerOf(run), /hello/i);
  },

  async 'todo-adoption'(stage) {
    const run = await stage.ask(
      'Set up this channel for our launch: set its topic to "Launch", write a short checklist on its canvas, and set its purpose to "Shipping". Let me follow your progress.',
    );
    const entries = run.transcript.findLast((step) => step.type === 'plan')?.entries ?? [];
    ok(
      entries.length >= 3 && entries.every(({ status }) => status === 'completed'),
      `the plan is ${JSON.stringify(entries)}`,
    );
    equal(orThrow(await stage.owner.call('get_channel', { channel_id: stage.channelId })).topic, 'Launch');
  },

  async memory(stage) {
    await stage.ask('Remember for later conversations: our release train is called Marmalade.');
    const { files } = orThrow(await stage.owner.call('list_agent_memory', { agent: stage.agent }));
    ok(files.length > 0, 'nothing was written');
    match(answerOf(await stage.ask('From your memory: what is our release train called?')), /Marmalade/);
  },

  async 'parallel-delegate'(stage) {
    const run = await stage.ask(
      'Use three child runs at once, one for each, to name the capitals of Kenya, Norway and Chile. Then list them.',
    );
    deepEqual(childrenOf(run), Array(3).fill('agent succeeded'));
    const turns = run.transcript.flatMap((step) =>
      step.type === 'tool' && step.name === 'delegate' ? step.attempt : [],
    );
    equal(new Set(turns).size, 1, 'the children were begun one after another');
    for (const capital of [/Nairobi/, /Oslo/, /Santiago/]) match(answerOf(run), capital);
  },

  async 'script-parallel'(stage) {
    const run = await stage.ask(
      'Write and run one script that asks two child runs in parallel for the capitals of Kenya and Norway. Tell me its result.',
    );
    deepEqual(childrenOf(scriptOf(run)), Array(2).fill('agent succeeded'));
    for (const capital of [/Nairobi/, /Oslo/]) match(answerOf(run), capital);
  },

  async 'script-narration'(stage) {
    const run = await stage.ask(
      'Run a script that calls whoami, with the description "Checking who I am" on that call, and returns your name.',
    );
    const titles = scriptOf(run).transcript.flatMap((step) =>
      step.type === 'tool' ? `${step.name}: ${step.title}` : [],
    );
    deepEqual(titles, ['whoami: Checking who I am']);
  },
};
