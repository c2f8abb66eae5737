import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { transcript } from '../cli/render.ts';
import { awaitEnding } from '../client/await-ending.ts';
import { SproutClient } from '../client/client.ts';
import { buildIfStale } from './local/build.ts';
import { DIST } from './local/paths.ts';
import { orThrow, startLocalRelay } from './local/relay.ts';

const PATIENCE_MS = 30_000;

async function converse(client: SproutClient, agent: string): Promise<string> {
  const { id: channel_id } = orThrow(await client.call('create_channel', { name: 'general' }));
  let thread: string | undefined;
  for (const content of ['@ada what is 19 + 23?', '@ada which channels can you see?']) {
    const ask = orThrow(await client.call('send_message', { channel_id, content, parent_event_id: thread }));
    orThrow(await awaitEnding(client.relay, ask, agent, { giveUp: AbortSignal.timeout(PATIENCE_MS) }));
    thread ??= ask.event_id;
  }
  const { root, replies } = orThrow(await client.call('get_thread', { channel_id, event_id: thread ?? '' }));
  return transcript([root, ...replies]);
}

await buildIfStale();
const folder = mkdtempSync(join(tmpdir(), 'sprout-demo-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
const relay = await startLocalRelay(0, folder);
try {
  const client = new SproutClient({ url: relay.url, credential: { token: relay.owner.token } });
  const agent = orThrow(await client.call('mint_token', { name: 'ada' }));
  const harness = spawn(
    process.execPath,
    ['sprout-acp.js', '--agent-command', process.execPath, '--agent-args', 'scripted-agent.js'],
    {
      cwd: DIST,
      env: {
        PATH: process.env.PATH,
        SPROUT_ACP_STATE_DIR: folder,
        SPROUT_RELAY_URL: relay.url,
        SPROUT_PRIVATE_KEY: agent.nsec,
      },
      stdio: ['ignore', 'inherit', 'inherit'],
    },
  );
  const exited = once(harness, 'exit');
  try {
    console.log(`\n#general\n\n${await converse(client, agent.pubkey)}\n`);
    console.log(
      `Open this workspace in a browser:\n\n  ${relay.owner.sign_in_url}\n\nIt lasts until you press Enter or the input ends.`,
    );
    const input = createInterface(process.stdin);
    await Promise.race([once(input, 'line'), once(input, 'close')]);
    input.close();
  } finally {
    harness.kill();
    await exited;
  }
} finally {
  await relay.stop();
}
