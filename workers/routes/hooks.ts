import { type Context, Hono } from 'hono';
import { fieldsOf } from '../../core/workflows/scope.ts';
import { findAnyWorkflow } from '../../platform/d1/workflows.ts';
import { directRunners } from '../../platform/direct-runners.ts';
import { Objects } from '../../platform/objects.ts';
import { checkRate } from '../../platform/rate-limit.ts';
import { refusalResponse } from '../../platform/refusal-response.ts';
import { tokenHash } from '../../platform/token-seal.ts';
import { startRun } from '../../platform/workflows/runs.ts';
import { derivedUuid } from '../../protocol/keys.ts';
import { isRefusal, type Outcome, refuse } from '../../protocol/refusal.ts';
import type { Started } from '../../protocol/workflows.ts';
import type { AppEnv } from '../request-context.ts';
import { readBody } from './rest.ts';

// One answer for both cases, so that it does not reveal a workflow.
const WRONG_SECRET = refuse(
  'unauthenticated',
  'there is no such webhook, or this is not its secret',
  'Send the webhook_secret in X-Webhook-Secret',
);

async function fire(c: Context<AppEnv>): Promise<Outcome<Started>> {
  const { req, env } = c;
  const body = await readBody(c);
  const workflow = await findAnyWorkflow(env, req.param('id') ?? '');
  if (!workflow || workflow.secret_hash !== tokenHash(req.header('X-Webhook-Secret') ?? req.query('secret') ?? ''))
    return WRONG_SECRET;
  if (isRefusal(body)) return body;
  const id = derivedUuid('webhook', workflow.id, req.header('Idempotency-Key') ?? crypto.randomUUID());
  return (
    checkRate(env, workflow.id, 'messages') ??
    startRun(directRunners(env, new Objects(env)), { id, workflowId: workflow.id, fields: fieldsOf(body.fields) })
  );
}

/** The secret stands in for a credential. */
export const hookRoutes = new Hono<AppEnv>().on('POST', ['/hooks/:id', '/api/workflows/:id/webhook'], async (c) => {
  const started = await fire(c);
  return isRefusal(started) ? refusalResponse(started) : c.json(started, 202);
});
