import { createMiddleware } from 'hono/factory';
import { refusalResponse } from '../platform/refusal-response.ts';
import { settingsOf } from '../platform/settings.ts';
import { quoted, refuse } from '../protocol/refusal.ts';
import type { AppEnv } from './request-context.ts';

/** MCP's guard against DNS rebinding, by which a web page could reach a relay on its visitor's own machine. */
export const fromKnownHosts = createMiddleware<AppEnv>(async ({ req, env }, next) => {
  const { hosts } = settingsOf(env);
  const addresses = [`http://${req.header('Host') ?? new URL(req.url).host}`, req.header('Origin')];
  const foreign = addresses.find(
    (address) => address !== undefined && !hosts.includes(URL.parse(address)?.hostname ?? ''),
  );
  if (hosts.length === 0 || foreign === undefined) return next();
  const message = `the Host or Origin ${quoted(foreign)} is not one that this relay answers to`;
  return refusalResponse(refuse('forbidden', message, 'Its operator can add it to SPROUT_HOSTS'));
});
