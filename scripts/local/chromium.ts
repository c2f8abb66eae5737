import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import type { Browser } from 'playwright-core';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'];
const ON_MACOS = ['Chromium', 'Google Chrome'].map((name) => `/Applications/${name}.app/Contents/MacOS/${name}`);

function findChromium(): string | undefined {
  const onPath = NAMES.flatMap((name) => (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, name)));
  return process.env.CHROMIUM || [...onPath, ...ON_MACOS].find(existsSync);
}

/** Installs Debian's if there is none, and if that needs no password. */
export function needChromium(): string {
  if (!findChromium() && process.getuid?.() === 0 && existsSync('/etc/debian_version')) {
    console.error('Installing Chromium');
    spawnSync('apt-get update -qq && apt-get install -qq -y --no-install-recommends chromium', {
      shell: true,
      env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' },
      stdio: ['ignore', 'ignore', 2],
    });
  }
  const path = findChromium();
  if (path) return path;
  throw new Error(
    'The web client is tested in Chromium. Install it ("sudo apt-get install chromium"), or put its path in CHROMIUM.',
  );
}

export async function launchChromium(): Promise<Browser> {
  const { chromium } = await import('playwright-core');
  return chromium.launch({ executablePath: needChromium() });
}
