// Stores a workspace of today's format, for `test/e2e/stored-workspace.test.ts` to open: `node test/stored/make.ts NAME`.
// Its keys and tokens are made for it alone. Once a format is released, its folder is never made again.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempDisposableSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { exportWorkspace } from '../../cli/archive/export.ts';
import { startLocalRelay } from '../../cli/host/relay.ts';
import { parseSecretKey } from '../../protocol/keys.ts';
import { runTool } from '../../scripts/local/run-tool.ts';
import { answersAt, lastingReads } from '../support/every-read.ts';
import { furnish } from '../support/furnished.ts';

const passphrase = 'this archive guards nothing';
const [name] = process.argv.slice(2);
if (!name) throw new Error('Name the folder to make, such as format-1.');
const folder = join(import.meta.dirname, name);
mkdirSync(folder);

using scratch = mkdtempDisposableSync(join(tmpdir(), 'sprout-stored-'));
const { url, owner, stop } = await startLocalRelay(0, scratch.path);
try {
  const furnished = await furnish(url, owner, 2000);
  const relay = { url, credential: { key: parseSecretKey(owner.nsec) } };
  await exportWorkspace(relay, join(folder, 'workspace.age'), passphrase);
  const answers = await answersAt(url, lastingReads(furnished));
  writeFileSync(join(folder, 'expected.json'), `${JSON.stringify({ passphrase, furnished, answers })}\n`);
} finally {
  await stop();
}
runTool('biome', 'format', '--write', folder);
// `owner.json` names a port of this machine, and the first start writes it again.
const anonymous = ['--owner=0', '--group=0', '--numeric-owner', '--exclude=*-shm'];
const contents = ['-C', scratch.path, 'keys.json', 'state.json', 'store'];
execFileSync('tar', ['-czf', join(folder, 'state.tar.gz'), ...anonymous, ...contents]);
