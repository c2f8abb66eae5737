import { evictDurableObject } from 'cloudflare:test';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Agent } from '../../workers/index.ts';
import { agentStub, owner, rowsOf } from '../support/workerd.ts';

test("a lease is left only its grace when the harness's socket breaks while its agent sleeps", async () => {
  const [agent, channel] = [await owner.mint(), await owner.channel()];
  const harness = await agent.harness();
  await owner.post(channel, 'Hello', { mentions: [agent.pubkey] });
  await harness.offer();
  await evictDurableObject(agentStub(agent));
  const closes = vi.spyOn(Agent.prototype, 'webSocketClose');
  onTestFinished(() => closes.mockRestore());

  // The helper throws at a reply that is not JSON, and workerd then drops the socket.
  harness.socket.send('ping');
  harness.socket.close();

  await expect.poll(() => closes.mock.settledResults[0]?.type).toBe('fulfilled');
  const holds = await rowsOf(agentStub(agent), "SELECT run ->> '$.hold.isOrphaned' AS isOrphaned FROM runs");
  expect(holds).toEqual([{ isOrphaned: 1 }]);
});
