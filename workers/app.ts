import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { cors } from 'hono/cors';
import { checkImported } from '../platform/archive/import.ts';
import { faultWhile } from '../platform/log.ts';
import { refusalResponse } from '../platform/refusal-response.ts';
import { readSettings } from '../platform/settings.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isRefusal, oversizedRequest, quoted, refuse } from '../protocol/refusal.ts';
import { atKnownHosts } from './known-hosts.ts';
import type { AppEnv } from './request-context.ts';
import { blossomRoutes } from './routes/blossom.ts';
import { bridgeRoutes } from './routes/bridge.ts';
import { exportRoutes } from './routes/export.ts';
import { hookRoutes } from './routes/hooks.ts';
import { importRoutes } from './routes/import.ts';
import { mcpRoute } from './routes/mcp.ts';
import { nostrRoutes } from './routes/nostr.ts';
import { oauthRoutes } from './routes/oauth.ts';
import { restRoutes } from './routes/rest.ts';
import { socketRoutes, wantsSocket } from './routes/sockets.ts';
import { statusRoutes } from './routes/status.ts';
import { wantsPage, webClient } from './routes/web.ts';

// No route takes a cookie, so a page elsewhere can do nothing that it has no credential for.
const openToAllOrigins = cors({
  allowMethods: ['GET', 'HEAD', 'POST', 'PUT', 'DELETE'],
  exposeHeaders: ['Link', 'Retry-After', 'X-Reason', 'Content-Range', 'Content-Disposition', 'WWW-Authenticate'],
  maxAge: 86_400,
});

export const app = new Hono<AppEnv>()
  .use((c, next) => (wantsSocket(c) ? next() : openToAllOrigins(c, next)))
  // Local workerd sends no date of its own, and `sprout doctor` checks the clock by it.
  .get('/health', (c) => c.text('ok', 200, { Date: new Date().toUTCString() }))
  .use(async (c, next) => {
    const settings = readSettings(c.env);
    return isRefusal(settings) ? refusalResponse(settings) : next();
  })
  .use(atKnownHosts)
  .route('/api/import', importRoutes)
  .use(async (c, next) => {
    const refusal = await checkImported(c.env);
    return refusal ? refusalResponse(refusal) : next();
  })
  // Before the limit on bodies, since files have their own.
  .route('/', blossomRoutes)
  .use(
    bodyLimit({ maxSize: LIMITS.requestBytes, onError: () => refusalResponse(oversizedRequest(LIMITS.requestBytes)) }),
  )
  .route('/', nostrRoutes)
  .route('/', socketRoutes)
  .route('/', bridgeRoutes)
  .route('/', hookRoutes)
  .route('/api', statusRoutes)
  .route('/api/export', exportRoutes)
  .route('/api', restRoutes)
  .route('/mcp', mcpRoute)
  .route('/', oauthRoutes)
  .get('*', (c, next) => (wantsPage(c) ? webClient(c) : next()))
  .notFound(({ req }) =>
    refusalResponse(refuse('not_found', `no route for ${req.method} ${quoted(req.path)}`, 'See docs/operations.md')),
  )
  .onError((error, { req }) => refusalResponse(faultWhile('serving a request', error, { method: req.method })));
