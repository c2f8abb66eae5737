import type { InputOf } from '../../operations/catalogue.ts';
import { runReaches, workflowYaml } from '../support/work.ts';
import { type Cases, isFull, PAGE } from './case.ts';
import { approvalOf } from './runs.ts';
import { endTurn, inBusiest, nextOffer, type Scene } from './scene.ts';

const APPROVAL = { id: 'approve', action: 'request_approval', message: 'May I?' };
const SECRET = { name: 'TOKEN', value: 'a secret', hosts: ['api.example.com'] };

export async function newWorkflow(scene: Scene, ...firstSteps: object[]): Promise<{ workflow_id: string }> {
  const definition = { ...inBusiest(scene), yaml_definition: workflowYaml(scene.chatter, ...firstSteps) };
  return { workflow_id: (await scene.owner.call('create_workflow', definition)).id };
}

const succeeding =
  ({ owner }: Scene) =>
  ({ run_id }: { run_id: string }): Promise<unknown> =>
    runReaches(owner, run_id, 'succeeded');

async function usedWorkflow(scene: Scene): Promise<{ workflow_id: string }> {
  const workflow = await newWorkflow(scene);
  await scene.owner.call('trigger_workflow', workflow).then(succeeding(scene));
  return workflow;
}

async function guardedWorkflow(scene: Scene): Promise<{ workflow_id: string }> {
  return newWorkflow(scene, { ...APPROVAL, from: scene.owner.pubkey });
}

async function openApproval(scene: Scene): Promise<{ approval_token: string }> {
  const { run_id } = await scene.owner.call('trigger_workflow', await scene.prop(guardedWorkflow));
  return { approval_token: await approvalOf(scene, run_id) };
}

const triggerOf = (scene: Scene): InputOf<'create_trigger'> => ({
  ...inBusiest(scene),
  name: scene.chatter.word(),
  on: 'reaction_added',
  emoji: '🐛',
  agent: scene.worker.pubkey,
  prompt: scene.chatter.sentence(),
});

async function newTrigger(scene: Scene): Promise<{ trigger_id: string }> {
  return { trigger_id: (await scene.owner.call('create_trigger', triggerOf(scene))).id };
}

/** It does `first`, and then posts a message. */
export const scriptOf = (scene: Scene, first = ''): InputOf<'run_script'> => ({
  ...inBusiest(scene),
  source: `export default async (message, ctx) => { ${first}; await ctx.call('send_message', message); }`,
  input: { ...inBusiest(scene), content: scene.chatter.sentence() },
});

async function waitingScript(scene: Scene, script: InputOf<'run_script'>): Promise<{ run_id: string }> {
  const { run_id } = await scene.owner.call('run_script', script);
  await runReaches(scene.owner, run_id, 'waiting');
  return { run_id };
}

const storeSecret = ({ owner }: Scene): Promise<unknown> => owner.call('set_secret', SECRET);

export const AUTOMATION_CASES: Cases = {
  create_workflow: (scene) => ({
    input: { ...inBusiest(scene), yaml_definition: workflowYaml(scene.chatter) },
    after: ({ id }) => scene.owner.call('delete_workflow', { workflow_id: id }),
  }),
  check_workflow: ({ chatter }) => ({ input: { yaml_definition: workflowYaml(chatter) } }),
  list_workflows: {
    "a member's of all": ({ reader }) => ({ as: reader, input: PAGE, did: ({ workflows }) => isFull(workflows) }),
    "a guest's": ({ guest }) => ({ as: guest, input: PAGE, did: ({ workflows }) => workflows.length }),
  },
  list_channel_workflows: (scene) => ({ input: inBusiest(scene), did: ({ workflows }) => workflows.length }),
  get_workflow: async (scene) => ({ input: await scene.prop(usedWorkflow) }),
  update_workflow: async (scene) => ({
    input: { ...(await scene.prop(usedWorkflow)), yaml_definition: workflowYaml(scene.chatter) },
  }),
  delete_workflow: async (scene) => ({ input: await newWorkflow(scene) }),
  trigger_workflow: async (scene) => ({ input: await scene.prop(usedWorkflow), after: succeeding(scene) }),
  get_workflow_runs: async (scene) => ({ input: await scene.prop(usedWorkflow), did: ({ runs }) => runs.length }),
  async get_feed_actions(scene) {
    await scene.prop(openApproval);
    return { input: PAGE, did: ({ items }) => items.length };
  },
  approve_workflow_step: async (scene) => ({
    input: { ...(await openApproval(scene)), approved: true },
    after: succeeding(scene),
  }),
  grant_approval: async (scene) => ({ input: await openApproval(scene), after: succeeding(scene) }),
  deny_approval: async (scene) => ({ input: await openApproval(scene), did: ({ status }) => status === 'denied' }),
  set_secret: () => ({ input: SECRET }),
  async list_secrets(scene) {
    await storeSecret(scene);
    return { input: {}, did: ({ secrets }) => secrets.length };
  },
  async delete_secret(scene) {
    await storeSecret(scene);
    return { input: { name: SECRET.name } };
  },

  create_trigger: (scene) => ({
    input: triggerOf(scene),
    after: ({ id }) => scene.owner.call('delete_trigger', { trigger_id: id }),
  }),
  list_triggers: () => ({ input: PAGE, did: ({ triggers }) => isFull(triggers) }),
  get_trigger: async (scene) => ({ input: await scene.prop(newTrigger) }),
  update_trigger: async (scene) => ({ input: { ...(await scene.prop(newTrigger)), prompt: scene.chatter.sentence() } }),
  async fire_trigger(scene) {
    const offer = nextOffer(scene);
    return {
      input: await scene.prop(newTrigger),
      after: async (run) => endTurn(scene, await offer).then(() => succeeding(scene)(run)),
    };
  },
  delete_trigger: async (scene) => ({ input: await newTrigger(scene) }),

  run_script: (scene) => ({ input: scriptOf(scene), after: succeeding(scene) }),
  async signal_run(scene) {
    const run = await waitingScript(scene, scriptOf(scene, "await ctx.waitForEvent({ signal: 'go' })"));
    return { input: { ...run, signal: 'go' }, after: () => succeeding(scene)(run) };
  },
  async resume_run(scene) {
    const run = await waitingScript(scene, { ...scriptOf(scene), time_budget_seconds: Number.MIN_VALUE });
    return { input: run, after: () => succeeding(scene)(run) };
  },
};
