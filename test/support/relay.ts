import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { awaitEnding } from '../../client/await-ending.ts';
import { SproutClient } from '../../client/client.ts';
import { parseSecretKey } from '../../protocol/keys.ts';
import { isRefusal } from '../../protocol/refusal.ts';
import { runProgram, scratchFolder, start } from './processes.ts';

export function ok(outcome) {
  if (isRefusal(outcome)) throw new Error(`refused (${outcome.refused}): ${outcome.message}`);
  return outcome;
}

let serial = 0;
export const unique = (prefix) => `${prefix}-${++serial}`;

/** An identity with every way of calling the relay. */
function memberOf(url, identity) {
  const client = new SproutClient({ url, credential: { token: identity.token } });
  const member = {
    ...identity,
    url,
    key: parseSecretKey(identity.nsec),
    client,
    call: async (name, input = {}) => ok(await client.call(name, input)),
    cli: (args, env) =>
      runProgram('sprout', args, { env: { SPROUT_RELAY_URL: url, SPROUT_TOKEN: identity.token, ...env } }),
    fetch: (path, init = {}) =>
      fetch(url + path, { ...init, headers: { Authorization: `Bearer ${identity.token}`, ...init.headers } }),
    mint: async (options = {}) =>
      memberOf(url, await member.call('mint_token', { name: unique(options.person ? 'person' : 'agent'), ...options })),
    channel: (options = {}) => member.call('create_channel', { name: unique('channel'), ...options }),
    post: (channel, content, more) => member.call('send_message', { channel_id: channel.id, content, ...more }),
    ending: async (receipt, agent) => ok(await awaitEnding(client.relay, receipt, agent.pubkey)),
    thread: ({ channel_id, event_id }) => member.call('get_thread', { channel_id, event_id }),
    /** Mentions an agent, and waits for the ask to end. */
    async ask(channel, agent, content, more) {
      const receipt = await member.post(channel, content, { mentions: [agent.pubkey], ...more });
      const ending = await member.ending(receipt, agent);
      return { receipt, ending, ...(await member.thread(receipt)) };
    },
  };
  return member;
}

/** The relay as `npm start` runs it, or as another program with the same options does. */
export async function startRelay(env = {}, program = ['scripts/launch.js', 'start']) {
  const stateDir = scratchFolder();
  const launch = async (port) => {
    const args = [...program, '--port', port, '--state', stateDir];
    const running = start(process.execPath, args, {
      env: {
        TMPDIR: scratchFolder(),
        HOME: scratchFolder(),
        SPROUT_RATE_LIMITS: 'off',
        ...env,
      },
    });
    const [, url] = await running.printed(/ready at (\S+)\n/);
    return { process: running, url };
  };
  const first = await launch('0');
  const relay = {
    ...first,
    stateDir,
    owner: memberOf(first.url, { name: 'owner', ...JSON.parse(readFileSync(join(stateDir, 'owner.json'), 'utf8')) }),
    kill: () => relay.process.stop('SIGKILL'),
    restart: async () => Object.assign(relay, await launch(new URL(first.url).port)),
  };
  return relay;
}
