import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import pidtree from 'pidtree';

export interface Usage {
  residentMiB: number;
  cpuSeconds: number;
}

/** What the workerd that this process has started holds now, and has computed so far. */
export async function usageOfWorkerd(): Promise<Usage> {
  const pids = await pidtree(process.pid);
  const { stdout } = await promisify(execFile)('ps', ['-o', 'rss=,time=,comm=', '-p', pids.join()]);
  const [, kib, time] = /^\s*(\d+)\s+([\d:.]+)\s.*workerd$/m.exec(stdout) ?? [];
  if (!kib || !time) throw new Error(`ps shows no workerd: ${stdout}`);
  return {
    residentMiB: Number(kib) / 1024,
    cpuSeconds: time.split(':').reduce((sum, part) => 60 * sum + Number(part), 0),
  };
}
