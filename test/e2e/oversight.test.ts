import { beforeAll, expect, test } from 'vitest';
import { signedIn } from '../support/browser.ts';
import { mcpAs } from '../support/mcp-client.ts';
import { startRelay } from '../support/relay.ts';

let owner;

beforeAll(async () => {
  ({ owner } = await startRelay());
});

test('what was done by MCP and the CLI shows in `sprout audit`, and to admins in the web client', async () => {
  await (await mcpAs(owner)).callTool({ name: 'mint_token', arguments: { name: 'scout' } });
  await owner.cli(['members', 'remove', 'scout']);
  expect((await owner.cli(['audit'])).stdout).toMatch(/owner +removed +scout.*\n.*owner +minted +scout +agent, token/);

  const page = await signedIn(owner, '/people');
  await page.link('Audit').click();
  await page.sees('@owner removed @scout');
  const members = await signedIn(await owner.mint({ person: true }), '/people');
  await members.link('Tokens').waitFor();
  expect(await members.link('Audit').count()).toBe(0);
});

test('`sprout status` shows the backlog, failures and storage', async () => {
  await owner.fetch('/upload', { method: 'PUT', body: 'x'.repeat(1234) });
  const { stdout, code } = await owner.cli(['status']);
  expect(code).toBe(0);
  for (const line of [
    'queued_wakes +\\d+',
    'dead_letters +0',
    'database_bytes +[1-9]\\d+',
    'files +1',
    'file_bytes +1234',
  ])
    expect(stdout).toMatch(new RegExp(`^${line}$`, 'm'));
});
