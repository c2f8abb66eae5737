import { LIMITS } from '../../../protocol/limits.ts';
import { preludeAround } from '../sandbox/prelude.ts';

/** The script's side of `ctx`, which runs in the sandbox. */
export const PRELUDE = preludeAround(`
  let [logs, plan] = [0, []];
  const labelOf = (value) => (value === undefined ? undefined : clipped(value, ${LIMITS.subjectLength}));

  const withheld = (name) => function () {
    throw new Error(name + ' is not available, since a script must do the same when it is replayed');
  };
  replaceClock(withheld('the clock'));
  Math.random = withheld('Math.random');
  globalThis.eval = withheld('eval');
  globalThis.Function = Object.assign(withheld('Function'), { prototype: Function.prototype });
  for (const sample of [() => {}, async () => {}, function* () {}, async function* () {}])
    Object.defineProperty(Object.getPrototypeOf(sample), 'constructor', { value: Function });
  for (const name of ['performance', 'WeakRef', 'FinalizationRegistry', 'Atomics']) delete globalThis[name];

  const effect = (type, args, label, Answer) => ask({ request: { type, args }, label: labelOf(label) }, Answer);

  // A wait that has lost a race rests until it is awaited again, or it would take a signal that nobody gets.
  class Wait extends Promise {
    static get [Symbol.species]() { return Promise; }
    listeners = 0;
    then(...handlers) {
      if (this.listeners++ === 0) say({ says: 'wanted', id: this.id, isWanted: true });
      return super.then(...handlers);
    }
  }
  for (const name of ['race', 'any']) {
    const native = Promise[name].bind(Promise);
    Promise[name] = (given) => {
      const entrants = [...given];
      const winner = native(entrants);
      const dismiss = () => {
        for (const each of entrants)
          if (each instanceof Wait && --each.listeners === 0) say({ says: 'wanted', id: each.id, isWanted: false });
      };
      winner.then(dismiss, dismiss);
      return winner;
    };
  }

  const STATUSES = { running: 'in_progress', done: 'completed', failed: 'failed', skipped: 'skipped' };
  function showPlan(entries) {
    plan = entries.slice(-${LIMITS.planEntries});
    say({ says: 'plan', entries: plan });
  }
  function mark(label, status) {
    const entry = { content: labelOf(label) ?? '', status };
    const isIt = ({ content }) => content === entry.content;
    showPlan(plan.some(isIt) ? plan.map((each) => (isIt(each) ? entry : each)) : [...plan, entry]);
  }

  const started = (thunks) => Array.from(thunks, async (thunk) => (typeof thunk === 'function' ? thunk() : thunk));
  const ctx = {
    call: (tool, input = {}, options) => effect('call', { tool, input }, options?.description),
    delegate: (spec) => effect('delegate', { ...spec }, spec?.title),
    parallel: (thunks) => Promise.all(started(thunks)),
    parallelSettled: (thunks) => Promise.allSettled(started(thunks)),
    sleep: (ms) => effect('sleep', { ms }),
    now: () => effect('now', {}),
    minutes: (count) => count * 60000,
    hours: (count) => count * 3600000,
    waitForEvent: (match, options) => effect('waitForEvent', { ...match, ...options }, options?.label, Wait),
    continueAsNew(state = {}) {
      say({ says: 'continue', json: stringify(state) });
      return new Promise(() => {});
    },
    async step(label, work) {
      mark(label, 'in_progress');
      try {
        const result = await work();
        mark(label, 'completed');
        return result;
      } catch (error) {
        mark(label, 'failed');
        throw error;
      }
    },
    plan: (steps) =>
      showPlan(Array.from(steps, (step) => ({
        content: labelOf(step.label ?? step.title ?? step.content ?? step),
        status: Object.hasOwn(STATUSES, step.status) ? STATUSES[step.status] : 'pending',
      }))),
    log(...values) {
      if (logs++ < ${LIMITS.stepsPerAttempt}) say({ says: 'log', text: clipped(values.map(textOf).join(' '), ${LIMITS.traceTextLength}) });
    },
    progress: (value) => say({ says: 'progress', text: labelOf(value) ?? '' }),
  };
  globalThis.console = { log: ctx.log, info: ctx.log, warn: ctx.log, error: ctx.log, debug: ctx.log };

  async function start({ input, runId }) {
    try {
      const { default: main } = await import('script.js');
      if (typeof main !== 'function') throw new TypeError('its default export is no function');
      say({ says: 'return', json: stringify(await main(input, Object.assign(ctx, { input, runId }))) ?? 'null' });
    } catch (error) {
      say({ says: 'throw', text: faultText(error, ${LIMITS.traceTextLength}) });
    }
  }`);
