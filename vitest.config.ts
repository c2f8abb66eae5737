import { cloudflareTest } from '@cloudflare/vitest-plugin';
import { defineConfig } from 'vitest/config';
import { newKeyPair } from './protocol/keys.ts';

const owner = newKeyPair();

const workerd = cloudflareTest({
  wrangler: { configPath: './wrangler.toml', environment: 'files' },
  miniflare: {
    bindings: {
      SPROUT_OWNER: owner.pubkey,
      SPROUT_RATE_MESSAGES: '1000000',
      SPROUT_RATE_CALLS: '1000000',
      SPROUT_GATEWAYS: process.env.SPROUT_GATEWAYS ?? '',
      SPROUT_INDEXES: process.env.SPROUT_INDEXES ?? '',
      MAIL_SEED: process.env.MAIL_SEED ?? '',
      MAIL_HISTORIES: process.env.MAIL_HISTORIES ?? '',
      WAITING_RUNS: process.env.WAITING_RUNS ?? '',
      OWNER_SECRET: owner.secret.toHex(),
      SPROUT_RELAY_KEY: newKeyPair().secret.toHex(),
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
        // With the cache, all of the Worker's modules go to workerd in one frame, which is past its 32 MiB.
        test: { name: 'objects', include: ['test/objects/**/*.test.ts'], fsModuleCache: false, ...patience },
      },
      { test: { name: 'e2e', include: ['test/e2e/**/*.test.ts'], ...patience } },
    ],
  },
});
