import { cloudflareTest } from '@cloudflare/vitest-plugin';
import { defineConfig } from 'vitest/config';
import { newKeyPair } from './protocol/keys.ts';

const owner = newKeyPair();
const hex = (bytes: Uint8Array): string => Buffer.from(bytes).toString('hex');

const workerd = cloudflareTest({
  wrangler: { configPath: './wrangler.toml', environment: 'files' },
  miniflare: {
    bindings: {
      SPROUT_OWNER: owner.pubkey,
      SPROUT_RATE_MESSAGES: '1000000',
      SPROUT_RATE_CALLS: '1000000',
      OWNER_SECRET: hex(owner.secret),
      SPROUT_RELAY_KEY: hex(newKeyPair().secret),
    },
  },
});

const patience = { testTimeout: 60_000, hookTimeout: 60_000, expect: { poll: { timeout: 30_000, interval: 20 } } };

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      { test: { name: 'rules', include: ['test/rules/**/*.test.ts'], isolate: false, ...patience } },
      {
        plugins: [workerd],
        logLevel: 'error',
        test: { name: 'objects', include: ['test/objects/**/*.test.ts'], ...patience },
      },
      { test: { name: 'e2e', include: ['test/e2e/**/*.test.ts'], ...patience } },
    ],
  },
});
