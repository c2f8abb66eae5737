import { LIMITS } from '../../../protocol/limits.ts';

/**
 * The script's side of `ctx`, which runs in the sandbox. It is given a message, or else an empty text to hand over all
 * that it has to say. The script can tamper with it, so nothing that it says is trusted.
 */
export const PRELUDE = `(() => {
  const { parse, stringify } = JSON;
  const waiting = new Map();
  let [outbox, lastId, logs, plan] = [[], 0, 0, []];
  const say = (message) => void outbox.push(stringify(message));
  const textOf = (value) => (typeof value === 'string' || value instanceof Error ? String(value) : (stringify(value) ?? String(value)));
  const clipped = (value, length) => textOf(value).slice(0, length).toWellFormed();
  const labelOf = (value) => (value === undefined ? undefined : clipped(value, ${LIMITS.subjectLength}));

  const withheld = (name) => function () {
    throw new Error(name + ' is not available, since a script must do the same when it is replayed');
  };
  const readClock = withheld('the clock');
  globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
    apply: readClock,
    construct: (target, args, as) => (args.length > 0 ? Reflect.construct(target, args, as) : readClock()),
  });
  Date.now = readClock;
  Math.random = withheld('Math.random');
  globalThis.eval = withheld('eval');
  globalThis.Function = Object.assign(withheld('Function'), { prototype: Function.prototype });
  for (const sample of [() => {}, async () => {}, function* () {}, async function* () {}])
    Object.defineProperty(Object.getPrototypeOf(sample), 'constructor', { value: Function });
  for (const name of ['performance', 'WeakRef', 'FinalizationRegistry', 'Atomics']) delete globalThis[name];

  function effect(type, args, label) {
    const { stack } = new Error();
    return new Promise((resolve, reject) => {
      say({ says: 'effect', id: ++lastId, request: { type, args }, label: labelOf(label) });
      waiting.set(lastId, { resolve, reject, stack });
    });
  }

  function settle({ id, value, error }) {
    const { resolve, reject, stack } = waiting.get(id);
    waiting.delete(id);
    if (error) reject(Object.assign(new Error(error.message), error, { stack }));
    else resolve(value);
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
    waitForEvent: (match, options) => effect('waitForEvent', { ...match, ...options }, options?.label),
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
      const line = /script\\.js:(\\d+)/.exec(error?.stack)?.[1];
      const text = error?.name === 'Error' ? error.message : error;
      say({ says: 'throw', text: clipped(text, ${LIMITS.traceTextLength}) + (line ? ' (line ' + line + ')' : '') });
    }
  }

  return (text) => {
    if (text) {
      const message = parse(text);
      (message.runId ? start : settle)(message);
      return '';
    }
    const said = '[' + outbox.join() + ']';
    outbox = [];
    return said;
  };
})()`;
