import { sql } from 'drizzle-orm';
import { Hono } from 'hono';
import { webToolsStanding } from '../../agent/web/settings.ts';
import { withDatabase } from '../../platform/d1/database.ts';
import type { Env } from '../../platform/env.ts';
import { logFault } from '../../platform/log.ts';
import { settingsOf } from '../../platform/settings.ts';
import { newerFormatBehind } from '../../protocol/formats.ts';
import { SOFTWARE } from '../../protocol/software.ts';
import type { AppEnv } from '../request-context.ts';

const NEEDS_A_MACHINE = { available: false, reason: 'it needs a machine: run sprout-agent on one' };

function describeBuild(env: Env): object {
  const { rates, openMembership } = settingsOf(env);
  return {
    ...SOFTWARE,
    build: { id: env.BUILD.id, tag: env.BUILD.tag || null, deployed_at: env.BUILD.timestamp || null },
    capabilities: {
      nostr: true,
      mcp: true,
      harness: true,
      files: env.FILES !== undefined,
      rate_limits: rates !== undefined,
      open_membership: openMembership,
      hosted_agents: true,
    },
    hosted_tools: {
      ...webToolsStanding(env),
      execute: { available: true },
      shell: NEEDS_A_MACHINE,
      python: NEEDS_A_MACHINE,
    },
  };
}

/** These need no credential, so that a monitor can call them. */
export const statusRoutes = new Hono<AppEnv>()
  .get('/version', (c) => c.json(describeBuild(c.env)))
  .get('/health', async (c) => {
    try {
      await withDatabase(c.env, (db) => db.run(sql`select 1`));
      return c.json({ status: 'ok', ...describeBuild(c.env) });
    } catch (error) {
      logFault('checking health', error);
      const reason = newerFormatBehind(error as Error)?.message ?? 'the database does not answer';
      return c.json({ status: 'unavailable', error: reason, ...describeBuild(c.env) }, 503);
    }
  });
