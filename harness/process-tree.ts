import { readdir, readFile } from 'node:fs/promises';
import { setTimeout } from 'node:timers/promises';
import pidtree from 'pidtree';

export const MARK_VARIABLE = 'SPROUT_ACP_PROCESS_MARK';

const EXIT_GRACE_MS = 2000;
const POLL_MS = 25;

/** An agent's process and all that it has started. */
export interface Tree {
  /** It leads a process group. */
  pid: number;
  /** The value of `variable` in their environment, which by default is `MARK_VARIABLE`. */
  mark: string;
  variable?: string;
}

/** A process that has left its group and lost its parent still has the environment that it inherited. */
async function markedWith({ mark, variable = MARK_VARIABLE }: Tree): Promise<number[]> {
  const pids = process.platform === 'linux' ? (await readdir('/proc')).filter((name) => /^\d+$/.test(name)) : [];
  const marked: number[] = [];
  for (const pid of pids) {
    const environment = await readFile(`/proc/${pid}/environ`, 'latin1').catch(() => '');
    if (environment.includes(`${variable}=${mark}`)) marked.push(Number(pid));
  }
  return marked;
}

function signal(pid: number, name: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, name);
  } catch {
    return false;
  }
}

/** Asks them all to end, and kills those that have not after a moment. */
export async function endTree(tree: Tree): Promise<void> {
  const { pid } = tree;
  const descendants = await pidtree(pid).catch((): number[] => []);
  const targets = [...new Set([-pid, ...descendants, ...(await markedWith(tree))])];
  let left = targets.filter((target) => signal(target, 'SIGTERM'));
  for (const deadline = Date.now() + EXIT_GRACE_MS; left.length > 0 && Date.now() < deadline;) {
    await setTimeout(POLL_MS);
    left = left.filter((target) => signal(target, 0));
  }
  for (const target of [...left, ...(await markedWith(tree))]) signal(target, 'SIGKILL');
}
