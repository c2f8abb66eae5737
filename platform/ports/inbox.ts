import type { Ports } from '../../operations/ports.ts';
import { CloseCode } from '../../protocol/link.ts';
import { type Refusal, refuse } from '../../protocol/refusal.ts';
import { upgradeRequest } from '../objects.ts';
import type { Call } from './call.ts';
import { publishDraft } from './writes.ts';

const REVOKED = refuse('unauthenticated', "one of this agent's credentials was revoked during the wait", 'Call again');

/** Resolves when the agent may have work, or at `until`. */
async function awaitWork({ objects, caller }: Call, until: number): Promise<Refusal | undefined> {
  const { webSocket } = await objects.agent(caller.identity.pubkey, (agent) =>
    agent.fetch(upgradeRequest({ waits: 'yes' })),
  );
  if (!webSocket) return undefined;
  const { promise, resolve } = Promise.withResolvers<number | undefined>();
  const timer = setTimeout(resolve, until - Date.now());
  webSocket.addEventListener('close', ({ code }) => resolve(code));
  webSocket.addEventListener('error', () => resolve(undefined));
  webSocket.accept();
  const code = await promise;
  clearTimeout(timer);
  if (webSocket.readyState === WebSocket.OPEN) webSocket.close(1000);
  return code === CloseCode.revoked ? REVOKED : undefined;
}

export function inboxPorts(call: Call): Ports['inbox'] {
  const { objects, binding } = call;
  const { pubkey } = call.caller.identity;
  return {
    async check({ all, waitSeconds }) {
      // In a turn there is always work: the turn's own.
      const until = Date.now() + (binding ? 0 : waitSeconds * 1000);
      for (;;) {
        const left = Math.max(0, until - Date.now()) / 1000;
        const view = await objects.agent(pubkey, (agent) => agent.checkInbox({ all, waitSeconds: left }, binding));
        if (left === 0 || view.items.some(({ state }) => state === 'active')) return view;
        const refusal = await awaitWork(call, until);
        if (refusal) return refusal;
      }
    },
    read: (id) => objects.agent(pubkey, (agent) => agent.readItem(id)),
    itemToEnd: (id) => objects.agent(pubkey, (agent) => agent.itemToEnd(id, binding)),
    answer: (id, draft) => publishDraft(call, draft, id),
    resolve: (id) => objects.agent(pubkey, (agent) => agent.resolveItem(id, binding)),
    detach: (instance) => objects.agent(pubkey, (agent) => agent.detach(instance)),
  };
}
