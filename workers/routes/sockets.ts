import { type Context, Hono } from 'hono';
import { z } from 'zod';
import { inChannel } from '../../operations/names.ts';
import { checkStillValid } from '../../platform/authenticate.ts';
import { upgradeRequest } from '../../platform/objects.ts';
import { commonPorts } from '../../platform/ports/ports.ts';
import { checkRate } from '../../platform/rate-limit.ts';
import { refusalResponse } from '../../platform/refusal-response.ts';
import { SOCKET_PROTOCOL } from '../../protocol/auth-events.ts';
import { checkHarnessIdentity, HARNESS_PATH } from '../../protocol/harness.ts';
import { checkScope } from '../../protocol/identity.ts';
import { CloseCode } from '../../protocol/link.ts';
import { isRefusal, type Outcome, parseWith, refuse } from '../../protocol/refusal.ts';
import { type AppEnv, authenticated, type HttpCall, sessionOfSocket } from '../request-context.ts';

const linkQuery = z.strictObject({
  after: z
    .string()
    .regex(/^\d{1,15}$/, 'expected a sequence number')
    .optional(),
});

export function wantsSocket({ req }: Context): boolean {
  return req.header('Upgrade')?.toLowerCase() === 'websocket';
}

async function openHarnessSocket({ caller: { identity }, objects }: HttpCall): Promise<Outcome<Response>> {
  const request = (): Request => upgradeRequest({ name: identity.name, owner: identity.owner ?? '' });
  return checkHarnessIdentity(identity) ?? objects.agent(identity.pubkey, (agent) => agent.fetch(request()));
}

async function openLink(call: HttpCall, { req }: Context<AppEnv>): Promise<Outcome<Response>> {
  const { objects, caller } = call;
  const reader = caller.identity.pubkey;
  const query = checkScope(caller.identity, 'messages:read') ?? parseWith(linkQuery, req.query(), 'query');
  if (isRefusal(query)) return query;
  return inChannel(commonPorts(call), req.param('channel_id') ?? '', async (channelId) => {
    const visible = await objects.channel(channelId, (channel) => channel.describe(reader));
    if (isRefusal(visible)) return visible;
    // First, so that a revocation knows where to look.
    await objects.workspace((workspace) => workspace.recordLink(reader, channelId));
    return objects.channel(channelId, (channel) => channel.fetch(upgradeRequest({ ...query, reader })));
  });
}

function socketRoute(open: (call: HttpCall, c: Context<AppEnv>) => Promise<Outcome<Response>>) {
  return async (c: Context<AppEnv>): Promise<Response> => {
    if (!wantsSocket(c))
      return refusalResponse(refuse('invalid_input', 'this route is a WebSocket', 'Connect with one'));
    const { call } = c.var;
    const response = checkRate(call.env, call.caller.identity.pubkey, 'calls') ?? (await open(call, c));
    if (isRefusal(response)) return refusalResponse(response);
    const revoked = await checkStillValid(call.env, call.caller);
    if (!revoked) {
      const headers = { 'Sec-WebSocket-Protocol': SOCKET_PROTOCOL };
      return sessionOfSocket(c) && response.webSocket
        ? new Response(null, { status: 101, webSocket: response.webSocket, headers })
        : response;
    }
    response.webSocket?.accept();
    response.webSocket?.close(CloseCode.revoked, 'credential revoked');
    return refusalResponse(revoked);
  };
}

export const socketRoutes = new Hono<AppEnv>()
  .get(HARNESS_PATH, authenticated(), socketRoute(openHarnessSocket))
  .get('/api/channels/:channel_id/live', authenticated(), socketRoute(openLink));
