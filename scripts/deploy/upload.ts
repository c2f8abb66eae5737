import { existsSync, mkdtempDisposableSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runWrangler, type WranglerEnvironment } from '../../cli/host/wrangler.ts';

export interface Deployment {
  /** The address to give to people. */
  url: string;
  /** The name that stays when a domain is added, and that differs between accounts. */
  host: string;
}

/** A line of wrangler's output file. */
interface Report {
  type: string;
  targets?: string[];
}

function deploymentAt(targets: string[]): Deployment {
  const domain = targets.map((target) => /^(\S+) \(custom domain/.exec(target)?.[1]).find(Boolean);
  const host = targets.map((target) => /^https:\/\/([\w.-]+)$/.exec(target)?.[1]).find(Boolean) ?? domain;
  if (!host) throw new Error('Nothing was deployed to an address. Turn on workers_dev, or give --domain.');
  return { url: `https://${domain ?? host}`, host };
}

/** Runs `wrangler deploy`, which builds, and makes whatever resources are missing. */
export function upload(environment: WranglerEnvironment, domains: string[]): Deployment {
  using folder = mkdtempDisposableSync(join(tmpdir(), 'sprout-deploy-'));
  const output = join(folder.path, 'output.jsonl');
  runWrangler(environment, ['deploy', ...domains.map((domain) => `--domain=${domain}`)], {
    stdio: 'inherit',
    env: { ...process.env, WRANGLER_OUTPUT_FILE_PATH: output },
  });
  const lines = existsSync(output) ? readFileSync(output, 'utf8').trim().split('\n') : [];
  const report = lines.map((line): Report => JSON.parse(line)).findLast(({ type }) => type === 'deploy');
  return deploymentAt(report?.targets ?? []);
}
