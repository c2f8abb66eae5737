import type { AgentWrite, Published, Submission } from './object-apis.ts';
import type { Objects } from './objects.ts';

export type Write = AgentWrite & Pick<Submission, 'writer' | 'automation'>;

/** An agent's writes pass through its `Agent`, which stamps their cause. Those of a script have theirs already. */
const needsStamp = ({ writer, automation }: Write): boolean => writer.type === 'agent' && !automation;

/** The object that takes a write first. */
export function firstStopOf(write: Write): string {
  return needsStamp(write) ? write.writer.pubkey : write.log;
}

/** The one write path. All the writes must have the same first stop. */
export function publish(objects: Objects, writes: [Write, ...Write[]]): Promise<Published> {
  const [{ writer, log }] = writes;
  return needsStamp(writes[0])
    ? objects.agent(writer.pubkey, (agent) => agent.publish(writes))
    : objects.log(log, (stub) => stub.publish(writes));
}
