import { runInDurableObject } from 'cloudflare:test';
import { env } from 'cloudflare:workers';
import { onTestFinished, vi } from 'vitest';

export const runnerStub = (name) => env.RUNNER.getByName(name);
export const stateOf = (name) =>
  runInDurableObject(runnerStub(name), async (_instance, { storage }) => ({
    alarm: await storage.getAlarm(),
    keys: [...storage.kv.list()].length,
  }));
export const ring = (name) => runInDurableObject(runnerStub(name), (instance) => instance.alarm());

export function spyOn(object, method, implementation) {
  const spy = vi.spyOn(object, method).mockImplementation(implementation);
  onTestFinished(() => spy.mockRestore());
  return spy;
}

/** Stands in for the web. All other requests still go to the Worker. */
export function serveWeb(handle) {
  const toWorker = globalThis.fetch;
  spyOn(globalThis, 'fetch', (request, init) =>
    request.url?.startsWith('https://') ? handle(request) : toWorker(request, init),
  );
}

export const kill = (name) =>
  runInDurableObject(runnerStub(name), (_instance, state) => state.abort('reset by the test')).catch(() => {});
