import { createMessageBatch, listDurableObjectIds, runDurableObjectAlarm } from 'cloudflare:test';
import { env } from 'cloudflare:workers';
import { onTestFinished, vi } from 'vitest';
import { Alarm } from '../../durable-objects/shared/alarm.ts';
import { Objects } from '../../platform/objects.ts';
import worker from '../../workers/index.ts';
import { D1_TRIPS, d1Prototype, intercept, OBJECTS } from './meter.ts';

const HOUR_MS = 3_600_000;
const MOST_PASSES = 20;

async function allObjects() {
  const namespaces = OBJECTS.map((name) => env[name.toUpperCase()]);
  const stubs = namespaces.map(async (namespace) =>
    (await listDurableObjectIds(namespace)).map((id) => namespace.get(id)),
  );
  return (await Promise.all(stubs)).flat();
}

/** Alarms and the Queue wait for the test, so that what they cost falls where it is measured, and is the same each time. */
export function holdBackground() {
  const queued = [];
  const trips = [];
  let underWay = 0;
  const follow = async (trip, send) => {
    trips.push(trip);
    underWay++;
    try {
      return await send();
    } finally {
      underWay--;
    }
  };
  const naming = (object, stub) =>
    new Proxy(stub, {
      get:
        (_stub, method) =>
        (...args) =>
          follow(`${object}.${method}`, () => stub[method](...args)),
    });
  const enqueue = (bodies) => follow('queue', () => void queued.push(...bodies));
  const queue = Object.getPrototypeOf(env.RUNS);
  const stops = [
    intercept(Alarm.prototype, 'ringBy', (ringBy, [time]) => ringBy(time + HOUR_MS)),
    intercept(queue, 'send', (_send, [body]) => enqueue([body])),
    intercept(queue, 'sendBatch', (_send, [messages]) => enqueue(messages.map(({ body }) => body))),
    ...D1_TRIPS.map((method) => intercept(d1Prototype(), method, (send, args) => follow('D1', () => send(...args)))),
    ...OBJECTS.map((object) =>
      intercept(Objects.prototype, object, (reach, args) =>
        reach(...args.slice(0, -1), (stub) => args.at(-1)(naming(object, stub))),
      ),
    ),
  ];
  onTestFinished(() => stops.forEach((stop) => void stop()));

  const rest = () => vi.waitUntil(() => underWay === 0, { timeout: 30_000, interval: 1 });

  /** Until no call is under way and the Queue is empty. */
  async function drain() {
    for (await rest(); queued.length > 0; await rest()) {
      const message = { id: crypto.randomUUID(), timestamp: 0, attempts: 1, body: queued.shift() };
      await worker.queue(createMessageBatch('sprout-runs', [message]), env);
    }
  }

  /** The same, and rings every alarm until none is set. Gives how many rang. */
  async function settle() {
    let rung = 0;
    for (let pass = 0; pass < MOST_PASSES; pass++) {
      const before = rung;
      for (const stub of await drain().then(allObjects))
        rung += Number(await runDurableObjectAlarm(stub).finally(drain));
      if (rung === before) return rung;
    }
    throw new Error('an alarm keeps being set');
  }

  /** `trips` has every call to an object, to D1 and to the Queue, in the order in which they began. */
  return { drain, settle, trips };
}
