import type { HonoRequest, MiddlewareHandler } from 'hono';
import { refusalResponse } from '../platform/refusal-response.ts';
import { settingsOf } from '../platform/settings.ts';
import { quoted, refuse } from '../protocol/refusal.ts';
import type { AppEnv } from './request-context.ts';

function onlyFrom(addressesOf: (req: HonoRequest) => (string | undefined)[]): MiddlewareHandler<AppEnv> {
  return async ({ req, env }, next) => {
    const { hosts } = settingsOf(env);
    const isForeign = (address?: string): boolean =>
      address !== undefined && !hosts.includes(URL.parse(address)?.hostname ?? '');
    const foreign = hosts.length > 0 ? addressesOf(req).find(isForeign) : undefined;
    if (foreign === undefined) return next();
    const message = `the Host or Origin ${quoted(URL.parse(foreign)?.origin ?? foreign)} is not one that this relay answers to`;
    return refusalResponse(refuse('forbidden', message, 'Its operator can add it to SPROUT_HOSTS'));
  };
}

/** Signatures are checked against a request's URL, which a local relay lets its client choose. So one made for another relay could pass. */
export const atKnownHosts = onlyFrom((req) => [req.url]);

/** MCP's guard against DNS rebinding, by which a web page could reach a relay on its visitor's own machine. */
export const fromKnownHosts = onlyFrom((req) => [
  `http://${req.header('Host') ?? new URL(req.url).host}`,
  req.header('Origin'),
]);
