import { timed } from '../support/benchmark.ts';
import { finishTask, giveTask, runReaches } from '../support/work.ts';
import { newWorkflow, scriptOf } from './automation.ts';
import { beginTurn, endTurn, type Scene } from './scene.ts';

/** Gives the milliseconds that its work took. */
export type Measure = (scene: Scene) => Promise<number>;

const FILTERED_EVENTS = 10;

const filtering =
  (filterOf: (scene: Scene) => object): Measure =>
  (scene) =>
    timed(async () => {
      const { client, credentials } = scene.reader;
      const response = await fetch(`${client.relay.url}/query`, {
        method: 'POST',
        headers: { Authorization: `Bearer ${credentials.token}` },
        body: JSON.stringify([{ ...filterOf(scene), limit: FILTERED_EVENTS }]),
      });
      const events = (await response.json()) as unknown[];
      if (events.length !== FILTERED_EVENTS) throw new Error(`the filter gave ${JSON.stringify(events)}`);
    });

export const FILTERS: Record<string, Measure> = {
  'filter: #p': filtering(({ reader }) => ({ '#p': [reader.pubkey] })),
  'filter: #e': filtering(({ thread }) => ({ '#e': [thread] })),
};

/** Each from its first call until it is seen to have succeeded. */
export const JOURNEYS: Record<string, Measure> = {
  'a whole run': (scene) =>
    timed(async () => {
      const offer = await beginTurn(scene);
      await endTurn(scene, offer);
      await runReaches(scene.owner, offer.lease.run_id, 'succeeded');
    }),
  'a whole task': (scene) => timed(async () => finishTask(scene, await giveTask(scene, scene.busiestChannel))),
  async 'a whole workflow'(scene) {
    const [{ owner }, workflow] = [scene, await scene.prop(newWorkflow)];
    return timed(async () => runReaches(owner, (await owner.call('trigger_workflow', workflow)).run_id, 'succeeded'));
  },
  'a whole script': (scene) =>
    timed(async () =>
      runReaches(scene.owner, (await scene.owner.call('run_script', scriptOf(scene))).run_id, 'succeeded'),
    ),
};
