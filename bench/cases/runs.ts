import { LIMITS } from '../../protocol/limits.ts';
import { until } from '../support/benchmark.ts';
import { finishTask, giveTask, nextItem, resolveNextItem } from '../support/work.ts';
import { type Cases, isFull, PAGE } from './case.ts';
import { beginTurn, endTurn, inBusiest, nextOffer, post, type Scene, saying } from './scene.ts';

async function finishedRun(scene: Scene): Promise<{ run_id: string }> {
  const offer = await beginTurn(scene);
  await endTurn(scene, offer);
  return { run_id: offer.lease.run_id };
}

/** The token of the request that waits for the owner, from the run with this id. */
export function approvalOf({ owner }: Scene, runId: string): Promise<string> {
  return until(async () => {
    const { items } = await owner.call('get_feed_actions', {});
    return items.find(({ approval_token }) => approval_token?.includes(runId))?.approval_token;
  });
}

/** An agent replies to itself until the chain is too long for its mention of another. Gives the root. */
async function stoppedChain(scene: Scene): Promise<string> {
  const { owner, requester, worker } = scene;
  const { event_id: root } = await requester.call('send_message', saying(scene));
  for (let [left, parent_event_id] = [LIMITS.mentionsInARow, root]; left > 0; left--) {
    const reply = { ...saying(scene), parent_event_id, mentions: left === 1 ? [worker.pubkey] : [] };
    parent_event_id = (await requester.call('send_reply', reply)).event_id;
  }
  await until(async () =>
    (await owner.call('get_feed_actions', {})).items.some(({ content }) => content.includes(root)),
  );
  return root;
}

async function inboxItem(scene: Scene): Promise<{ id: string }> {
  await post(scene, scene.assignee);
  return { id: await nextItem(scene.assignee) };
}

export const RUN_CASES: Cases = {
  list_runs: {
    "a member's of all": ({ reader }) => ({ as: reader, input: PAGE, did: ({ runs }) => isFull(runs) }),
    "a guest's": ({ guest }) => ({ as: guest, input: PAGE, did: ({ runs }) => isFull(runs) }),
    'of one agent': ({ worker }) => ({ input: { agent: worker.pubkey, ...PAGE }, did: ({ runs }) => isFull(runs) }),
  },
  get_run: async (scene) => ({ input: await scene.prop(finishedRun), did: ({ transcript }) => transcript.length }),
  cancel_run: async (scene) => ({
    input: { run_id: (await beginTurn(scene)).lease.run_id },
    did: ({ status }) => status === 'cancelled',
  }),
  async retry_run(scene) {
    const { run_id } = (await beginTurn(scene)).lease;
    await scene.owner.call('cancel_run', { run_id });
    const again = nextOffer(scene);
    return { input: { run_id }, after: async () => endTurn(scene, await again) };
  },
  async decide_permission(scene) {
    const offer = await beginTurn(scene);
    scene.harness.send({ type: 'permission', lease: offer.lease, number: 1, tool: { name: 'shell' }, seconds: 60 });
    const approval_token = await approvalOf(scene, offer.lease.run_id);
    return { input: { approval_token, decision: 'allow_once' }, after: () => endTurn(scene, offer) };
  },
  async record_turn(scene) {
    const offer = await beginTurn(scene);
    const steps = [{ number: 0, type: 'text', text: scene.chatter.sentence() } as const];
    return { as: scene.worker, binding: { lease: offer.lease }, input: { steps }, after: () => endTurn(scene, offer) };
  },
  report_turn: async (scene) => ({
    as: scene.worker,
    binding: { lease: (await beginTurn(scene)).lease },
    input: { result: 'finished' },
    did: ({ status }) => status === 'succeeded',
  }),
  async delegate(scene) {
    const parent = await beginTurn(scene);
    const child = nextOffer(scene);
    return {
      as: scene.worker,
      binding: { lease: parent.lease },
      input: { brief: scene.chatter.sentence(), await: false },
      after: async () => Promise.all([endTurn(scene, await child), endTurn(scene, parent)]),
    };
  },

  send_agent_message: (scene) => ({
    as: scene.requester,
    input: { to: scene.assignee.pubkey, kind: 'task', body: scene.chatter.sentence(), ...inBusiest(scene) },
    after: ({ task_id }) => finishTask(scene, task_id as string),
  }),
  async complete_task(scene) {
    const task_id = await giveTask(scene, scene.busiestChannel);
    return {
      as: scene.assignee,
      input: { task_id, result: scene.chatter.sentence() },
      after: () => resolveNextItem(scene.requester),
    };
  },
  cancel_task: async (scene) => ({
    as: scene.requester,
    input: { task_id: await giveTask(scene, scene.busiestChannel) },
    after: () => resolveNextItem(scene.assignee, 0),
    did: ({ status }) => status === 'cancelled',
  }),
  list_tasks: {
    "a member's of all": ({ reader }) => ({ as: reader, input: PAGE, did: ({ tasks }) => isFull(tasks) }),
    "a guest's": ({ guest }) => ({ as: guest, input: PAGE, did: ({ tasks }) => tasks.length }),
  },

  async check_inbox(scene) {
    const [{ assignee }, item] = [scene, await inboxItem(scene)];
    return {
      as: assignee,
      input: {},
      did: ({ items }) => items.length === 1,
      after: () => assignee.call('resolve_inbox_item', item),
    };
  },
  async read_inbox_item({ assignee }) {
    const [item] = (await assignee.call('check_inbox', { all: true })).items;
    return { as: assignee, input: { id: item?.id as string }, did: ({ body }) => body };
  },
  reply_inbox_item: async (scene) => ({
    as: scene.assignee,
    input: { ...(await inboxItem(scene)), body: scene.chatter.sentence() },
  }),
  resolve_inbox_item: async (scene) => ({ as: scene.assignee, input: await inboxItem(scene) }),

  get_usage: () => ({ input: { days: 30, ...PAGE }, did: ({ roots }) => isFull(roots) }),
  async continue_chain(scene) {
    const [root, released] = [await stoppedChain(scene), nextOffer(scene)];
    return { input: { root }, after: async () => endTurn(scene, await released) };
  },
  stop_chain: async (scene) => ({ input: { root: (await beginTurn(scene)).conversation } }),
};
