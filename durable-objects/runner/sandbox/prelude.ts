/**
 * What every prelude begins and ends with. `body` defines `start`, which is given the first message. It has `say` to tell
 * the host something, and `ask` to wait for its answer. The guest can tamper with all this, so nothing that it says is trusted.
 */
export const preludeAround = (body: string): string => `(() => {
  const { parse, stringify } = JSON;
  const { construct } = Reflect;
  const waiting = new Map();
  let [outbox, lastId] = [[], 0];
  const say = (message) => void outbox.push(stringify(message));

  function textOf(value) {
    try {
      return typeof value === 'string' || value instanceof Error ? String(value) : (stringify(value) ?? String(value));
    } catch {
      return String(value);
    }
  }
  const clipped = (value, length) => textOf(value).slice(0, length).toWellFormed();

  function faultText(error, length) {
    const line = /script\\.js:(\\d+)/.exec(error?.stack)?.[1];
    return clipped(error?.name === 'Error' ? error.message : error, length) + (line ? ' (line ' + line + ')' : '');
  }

  function ask(message, Answer = Promise) {
    const [id, { stack }] = [++lastId, new Error()];
    const answer = new Answer((resolve, reject) => {
      say({ ...message, says: 'effect', id });
      waiting.set(id, { resolve, reject, stack });
    });
    return Object.assign(answer, { id });
  }

  function settle({ id, value, error }) {
    const { resolve, reject, stack } = waiting.get(id);
    waiting.delete(id);
    if (error) reject(Object.assign(new Error(error.message), error, { stack }));
    else resolve(value);
  }

  function replaceClock(read) {
    const [Native, now] = [Date, () => read()];
    globalThis.Date = Native.prototype.constructor = new Proxy(Native, {
      apply: () => new Native(now()).toString(),
      construct: (target, args, as) => construct(target, args.length > 0 ? args : [now()], as),
    });
    Date.now = now;
  }

  let latest;
  ${body}

  return (text) => {
    if (text) {
      latest = parse(text);
      (latest.id ? settle : start)(latest);
      return '';
    }
    const said = '[' + outbox.join() + ']';
    outbox = [];
    return said;
  };
})()`;
