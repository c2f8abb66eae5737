import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { scratchFolder, startProgram } from './processes.ts';

export const script = (...steps) => JSON.stringify(steps);

/** Reads what a puppet's `tell` step said. */
export const told = (ending) => JSON.parse(ending.answer.slice(3));

export function harnessEnv(agent) {
  return {
    TMPDIR: scratchFolder(),
    XDG_STATE_HOME: scratchFolder(),
    SPROUT_RELAY_URL: agent.url.replace('http', 'ws'),
    SPROUT_PRIVATE_KEY: agent.nsec,
    SPROUT_ACP_AGENT_COMMAND: process.execPath,
    SPROUT_ACP_AGENT_ARGS: join(import.meta.dirname, 'puppet-agent.ts'),
  };
}

export async function startHarness(agent, env = {}) {
  const harness = startProgram('sprout-acp', [], { env: { ...harnessEnv(agent), ...env } });
  await harness.printed(/connected to relay/);
  return harness;
}

/** A run's record follows its ending in the channel by one write. */
export async function endedRun(reader, { run_id }) {
  await expect.poll(async () => (await reader.call('get_run', { run_id })).completed_at).not.toBeNull();
  return reader.call('get_run', { run_id });
}

/** A new agent with a harness that lasts for one test, and a channel to ask it in. */
export async function staffed(owner, env) {
  const [agent, channel] = await Promise.all([owner.mint(), owner.channel()]);
  const harness = await startHarness(agent, env);
  onTestFinished(() => harness.stop());
  return {
    agent,
    channel,
    harness,
    ask: (steps, more) => owner.ask(channel, agent, script(...steps), more),
    /** Asks, and does not wait. */
    mention: (steps, more) => owner.post(channel, script(...steps), { mentions: [agent.pubkey], ...more }),
  };
}

export const under = ({ event_id }) => ({ parent_event_id: event_id });
export const contents = (messages) => messages.map(({ content }) => content);

/** A place in a puppet's script where it waits for the test. */
export function latch() {
  const path = join(scratchFolder(), 'latch');
  const arrivals = () =>
    existsSync(`${path}.reached`) ? (readFileSync(`${path}.reached`, 'utf8').match(/\d+/g) ?? []) : [];
  return {
    step: { latch: path },
    arrivals,
    /** Gives the id of the process that came to it last. */
    async reached(times = 1) {
      await expect.poll(arrivals).toHaveLength(times);
      return Number(arrivals().at(-1));
    },
    open: () => writeFileSync(path, ''),
  };
}

export const firstTime = (step) => ({ once: [join(scratchFolder(), 'done'), step] });

/** Waits until an ask is shown with a state, and gives what its asker is told. */
export async function standing(reader, receipt, state) {
  const current = async () => {
    const { root, replies } = await reader.thread(receipt);
    return [root, ...replies].find(({ event_id }) => event_id === receipt.event_id).asks?.[0];
  };
  await expect.poll(current).toMatchObject({ state });
  return current();
}
