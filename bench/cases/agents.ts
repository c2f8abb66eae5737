import type { InputOf } from '../../operations/catalogue.ts';
import type { Offer } from '../../protocol/harness.ts';
import { until } from '../support/benchmark.ts';
import { freshName, type Member } from '../support/member.ts';
import { WireHarness } from '../support/wire-harness.ts';
import { type Cases, isFull, PAGE } from './case.ts';
import { dismissal } from './people.ts';
import { beginTurn, endTurn, inBusiest, type Scene } from './scene.ts';

const hosting = ({ modelUrl }: Scene): InputOf<'create_hosted_agent'> => ({
  name: freshName(),
  provider: 'openai-compatible',
  base_url: modelUrl,
  model: 'clock',
});

async function hostedAgent(scene: Scene): Promise<{ agent: string }> {
  const persona = scene.chatter.sentence();
  return { agent: (await scene.owner.call('create_hosted_agent', { ...hosting(scene), persona })).pubkey };
}

const PATH = { path: 'notes.md' };

const ofWorker = (scene: Scene): { agent: string; channel_id: string } => ({
  agent: scene.worker.pubkey,
  ...inBusiest(scene),
});

const remember = (scene: Scene): Promise<unknown> =>
  scene.owner.call('write_agent_memory', { ...ofWorker(scene), ...PATH, content: scene.chatter.sentence() });

/** An agent reaches its memory from inside a turn. */
async function withMemory(
  scene: Scene,
): Promise<{ as: Member; binding: Pick<Offer, 'lease'>; after(): Promise<void> }> {
  await remember(scene);
  const offer = await beginTurn(scene);
  return { as: scene.worker, binding: { lease: offer.lease }, after: () => endTurn(scene, offer) };
}

const spareAgent = ({ owner }: Scene): Promise<Member> => owner.mint('agent');

export const AGENT_CASES: Cases = {
  list_agents: () => ({ input: PAGE, did: ({ agents }) => isFull(agents) }),
  update_agent: ({ worker, chatter }) => ({ input: { agent: worker.pubkey, description: chatter.sentence() } }),
  get_persona: async (scene) => ({ input: await scene.prop(hostedAgent), did: ({ persona }) => persona }),
  create_hosted_agent: (scene) => ({ input: hosting(scene), after: dismissal(scene) }),
  get_hosting: async (scene) => ({ input: await scene.prop(hostedAgent) }),
  list_models: async (scene) => ({ input: await scene.prop(hostedAgent), did: ({ models }) => models.length }),
  transfer_agent: async (scene) => ({
    input: { agent: (await spareAgent(scene)).pubkey, owner: scene.reader.pubkey },
    did: ({ owner }) => owner === scene.reader.pubkey,
    after: dismissal(scene),
  }),
  delete_agent: async (scene) => ({ input: { agent: (await spareAgent(scene)).pubkey } }),
  async detach_harness(scene) {
    const [agent, gone] = [await scene.prop(spareAgent), new AbortController()];
    const { instance } = await new WireHarness(agent, gone.signal).attach();
    const presence = (): Promise<Record<string, unknown>> => agent.call('get_presence', { pubkeys: agent.pubkey });
    await until(async () => (await presence())[agent.pubkey] === 'online');
    gone.abort();
    return { as: agent, input: { instance }, did: async () => (await presence())[agent.pubkey] !== 'online' };
  },

  async list_agent_memory(scene) {
    await remember(scene);
    return { input: ofWorker(scene), did: ({ files }) => files.length };
  },
  async read_agent_memory(scene) {
    await remember(scene);
    return { input: { ...ofWorker(scene), ...PATH } };
  },
  write_agent_memory: (scene) => ({ input: { ...ofWorker(scene), ...PATH, content: scene.chatter.sentence() } }),
  async delete_agent_memory(scene) {
    await remember(scene);
    return { input: { ...ofWorker(scene), ...PATH } };
  },
  list_memory: async (scene) => ({ ...(await withMemory(scene)), input: {}, did: ({ files }) => files.length }),
  read_memory: async (scene) => ({ ...(await withMemory(scene)), input: PATH }),
  write_memory: async (scene) => ({
    ...(await withMemory(scene)),
    input: { ...PATH, content: scene.chatter.sentence() },
  }),
  delete_memory: async (scene) => ({ ...(await withMemory(scene)), input: PATH }),
};
