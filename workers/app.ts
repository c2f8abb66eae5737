import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { logFault } from '../platform/log.ts';
import { refusalResponse } from '../platform/refusal-response.ts';
import { readSettings } from '../platform/settings.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isRefusal, oversizedRequest, quoted, RELAY_FAULT, refuse } from '../protocol/refusal.ts';
import type { AppEnv } from './request-context.ts';
import { mcpRoute } from './routes/mcp.ts';
import { nostrRoutes } from './routes/nostr.ts';
import { restRoutes } from './routes/rest.ts';
import { socketRoutes } from './routes/sockets.ts';

export const app = new Hono<AppEnv>()
  .get('/health', (c) => c.text('ok'))
  .use(async (c, next) => {
    const settings = readSettings(c.env);
    return isRefusal(settings) ? refusalResponse(settings) : next();
  })
  .use(
    bodyLimit({ maxSize: LIMITS.requestBytes, onError: () => refusalResponse(oversizedRequest(LIMITS.requestBytes)) }),
  )
  .route('/', nostrRoutes)
  .route('/', socketRoutes)
  .route('/api', restRoutes)
  .route('/mcp', mcpRoute)
  .notFound(({ req }) =>
    refusalResponse(refuse('not_found', `no route for ${req.method} ${quoted(req.path)}`, 'See docs/operations.md')),
  )
  .onError((error, { req }) => {
    logFault('serving a request', error, { method: req.method });
    return refusalResponse(RELAY_FAULT);
  });
