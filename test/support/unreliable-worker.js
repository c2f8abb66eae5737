// The built Worker on a platform that misbehaves. `relay.js` is that Worker.
import relay, * as objects from './relay.js';

let state;

/** Xorshift. Each isolate begins again from the seed. */
function chance(env) {
  state ??= Math.imul(Number(env.SPROUT_FAULT_SEED), 0x9e3779b1) | 1;
  state ^= state << 13;
  state ^= state >>> 17;
  state ^= state << 5;
  return (state >>> 0) / 2 ** 32;
}

const report = (fault) => console.log(`fault: ${fault}`);

const evictable = (Base) =>
  class extends Base {
    /** Harsher than an idle object's eviction: calls in progress fail, and sockets close. */
    evict() {
      this.ctx.abort('evicted by the test');
    }
  };

export const [Channel, Gateway, Index, Runner, Workspace] = ['Channel', 'Gateway', 'Index', 'Runner', 'Workspace'].map(
  (name) => evictable(objects[name]),
);

/** Most wakes are handed over without the Queue, so that has to fail for the Queue to matter. */
export class Agent extends evictable(objects.Agent) {
  async deliver(deliveries) {
    const draw = chance(this.env);
    const result = draw < 0.15 ? undefined : await super.deliver(deliveries);
    if (draw >= 0.25) return result;
    report(draw < 0.15 ? 'hand-over lost' : 'its acknowledgement lost');
    throw new Error('lost by the test');
  }
}

export default {
  ...relay,
  async fetch(request, env, ctx) {
    const [, binding, name] = /^\/evict\/(\w+)\/(.+)/.exec(new URL(request.url).pathname) ?? [];
    if (!binding) return relay.fetch(request, env, ctx);
    await env[binding]
      .getByName(name)
      .evict()
      .catch(() => report('object evicted'));
    return new Response();
  },
  async queue(batch, env) {
    const messages = [];
    for (const message of batch.messages) {
      const draw = chance(env);
      if (draw < 0.15) {
        report('Queue message dropped');
      } else if (draw < 0.3) {
        report('Queue message overtaken');
        await env.RUNS.send(message.body, { delaySeconds: 1 });
      } else if (draw < 0.45) {
        report('Queue message repeated');
        await env.RUNS.send(message.body);
        messages.unshift(message);
      } else {
        messages.unshift(message);
      }
    }
    await relay.queue({ queue: batch.queue, messages }, env);
  },
};
