import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import { DIST, ROOT } from '../../scripts/local/paths.ts';

const NO_LOGINS = join(tmpdir(), `sprout-test-${crypto.randomUUID()}`);

const started = [];
const folders = [];

afterAll(async () => {
  await Promise.all(started.splice(0).map((each) => each.stop()));
  for (const folder of folders.splice(0)) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
});

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'sprout-test-'));
  folders.push(folder);
  return folder;
}

/** Starts a program in a process group of its own, with none of the developer's settings. */
export function start(command, args, { env = {}, cwd = ROOT, input, keepsInput } = {}) {
  const { PATH, SPROUT_GATEWAYS, SPROUT_INDEXES } = process.env;
  const child = spawn(command, args, {
    cwd,
    env: { PATH, SPROUT_GATEWAYS, SPROUT_INDEXES, XDG_CONFIG_HOME: NO_LOGINS, ...env },
    detached: true,
  });
  if (!keepsInput) child.stdin.end(input);
  const running = {
    pid: child.pid,
    stdout: '',
    stderr: '',
    output: '',
    exited: once(child, 'close').then(([code]) => code),
    /** Resolves with the first match in what the program has printed or goes on to print. */
    printed: (pattern) =>
      new Promise((resolve, reject) => {
        const look = () => {
          const match = pattern.exec(running.output);
          if (match) resolve(match);
        };
        child.stdout.on('data', look);
        child.stderr.on('data', look);
        running.exited.then(() => reject(new Error(`exited without printing ${pattern}:\n${running.output}`)));
        look();
      }),
    async stop(signal = 'SIGTERM') {
      if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, signal);
      return running.exited;
    },
  };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setMaxListeners(0);
    child[stream].setEncoding('utf8').on('data', (text) => {
      running[stream] += text;
      running.output += text;
    });
  }
  started.push(running);
  return running;
}

export const startProgram = (name, args, options) =>
  start(process.execPath, [join(DIST, `${name}.js`), ...args], options);

export async function runProgram(name, args, options) {
  const running = startProgram(name, args, options);
  const code = await running.exited;
  return { code, stdout: running.stdout, stderr: running.stderr };
}

/** A zombie has ended, though nobody has collected it. */
export function isRunning(pid) {
  return /^\s*[^Z\s]/.test(spawnSync('ps', ['-o', 'stat=', '-p', `${pid}`], { encoding: 'utf8' }).stdout);
}
