import type { AgentWrite, Published, Writer } from './object-apis.ts';
import type { Objects } from './objects.ts';

export interface Write extends AgentWrite {
  writer: Writer;
}

/** The object that takes a write first. An agent's writes pass through its `Agent`, which stamps their cause. */
export function firstStopOf({ writer, log }: Write): string {
  return writer.type === 'agent' ? writer.pubkey : log;
}

/** The one write path. All the writes must have the same first stop. */
export function publish(objects: Objects, writes: [Write, ...Write[]]): Promise<Published> {
  const [{ writer, log }] = writes;
  return writer.type === 'agent'
    ? objects.agent(writer.pubkey, (agent) => agent.publish(writes))
    : objects.log(log, (stub) => stub.publish(writes));
}
