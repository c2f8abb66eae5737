import type { Env, WakeMessage } from '../platform/env.ts';
import { app } from './app.ts';
import { consume } from './consumer.ts';
import { sweep } from './sweep.ts';

export { Agent } from '../durable-objects/agent/agent.ts';
export { Channel } from '../durable-objects/channel/channel.ts';
export { Gateway } from '../durable-objects/gateway/gateway.ts';
export { Index } from '../durable-objects/index/index-object.ts';
export { Runner } from '../durable-objects/runner/runner.ts';
export { Workspace } from '../durable-objects/workspace/workspace.ts';

export default {
  fetch: app.fetch,
  queue: consume,
  scheduled: (_controller, env) => sweep(env),
} satisfies ExportedHandler<Env, WakeMessage>;
