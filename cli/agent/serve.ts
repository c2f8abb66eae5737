import { existsSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import * as acp from '@agentclientprotocol/sdk';
import { z } from 'zod';
import { listModels } from '../../agent/model-list.ts';
import { isUuid } from '../../protocol/keys.ts';
import { pause, unlessAborted } from '../../protocol/patience.ts';
import { isRefusal } from '../../protocol/refusal.ts';
import { SOFTWARE } from '../../protocol/software.ts';
import { AcpSession, type Machine, type Opening } from './acp-session.ts';
import { folderShelf } from './folder-shelf.ts';

const INFO = { name: 'sprout-agent', version: SOFTWARE.version };
// Counted from the start of the process, so that only its first sessions wait at all.
const MODEL_LIST_MS = 2000;

const steeringSchema = z.object({
  sessionId: z.string(),
  prompt: z.array(z.looseObject({ type: z.string() })),
  _meta: z.object({ sprout: z.object({ endsWait: z.boolean() }).optional() }).nullish(),
});

/** Serves ACP until the client goes or `stop` aborts. */
export async function serveAcp(
  stream: acp.Stream,
  settings: Omit<Machine, 'client'>,
  stateDir: string,
  stop: AbortSignal,
): Promise<void> {
  const sessions = new Map<string, AcpSession>();
  const models: string[] = [];
  const modelsKnown = Promise.race([
    listModels(settings.model).then((listed) => isRefusal(listed) || models.push(...listed)),
    pause(MODEL_LIST_MS),
  ]);

  function sessionOf(sessionId: string): AcpSession {
    const session = sessions.get(sessionId);
    if (!session) throw acp.RequestError.invalidParams(undefined, `there is no open session ${sessionId}`);
    return session;
  }

  function optionsOf({ model: currentValue }: AcpSession): { configOptions: acp.SessionConfigOption[] } {
    const options = [...new Set([currentValue, settings.model.model, ...models])].map((value) => ({
      value,
      name: value,
    }));
    return {
      configOptions: [{ id: 'model', name: 'Model', category: 'model', type: 'select', currentValue, options }],
    };
  }

  async function open(sessionId: string, opening: Opening): Promise<AcpSession> {
    if (!isAbsolute(opening.cwd) || !existsSync(opening.cwd))
      throw acp.RequestError.invalidParams(undefined, 'cwd must be the absolute path of a folder');
    await sessions.get(sessionId)?.close();
    const session = new AcpSession(sessionId, folderShelf(join(stateDir, sessionId)), opening, {
      ...settings,
      client: connection.client,
    });
    sessions.set(sessionId, session);
    await modelsKnown;
    return session;
  }

  function reopen({ sessionId, ...opening }: Opening & { sessionId: string }): Promise<AcpSession> {
    if (isUuid(sessionId) && existsSync(join(stateDir, sessionId))) return open(sessionId, opening);
    throw acp.RequestError.invalidParams(undefined, `there is no stored session ${sessionId}`);
  }

  const connection = acp
    .agent({ name: INFO.name })
    .onRequest('initialize', () => ({
      protocolVersion: acp.PROTOCOL_VERSION,
      agentInfo: INFO,
      agentCapabilities: {
        loadSession: true,
        promptCapabilities: { image: true, embeddedContext: true },
        mcpCapabilities: { http: true, sse: true },
        sessionCapabilities: { systemPrompt: {}, resume: {}, close: {} },
      },
      _meta: { steering: { supported: true }, sprout: {} },
    }))
    .onRequest('session/new', async ({ params }) => {
      const sessionId = crypto.randomUUID();
      return { sessionId, ...optionsOf(await open(sessionId, params)) };
    })
    .onRequest('session/resume', async ({ params }) => optionsOf(await reopen(params)))
    .onRequest('session/load', async ({ params }) => {
      const session = await reopen(params);
      await session.replay();
      return optionsOf(session);
    })
    .onRequest('session/set_config_option', ({ params: { sessionId, configId, value } }) => {
      if (configId !== 'model' || typeof value !== 'string')
        throw acp.RequestError.invalidParams(undefined, 'the only option is model');
      return optionsOf(Object.assign(sessionOf(sessionId), { model: value }));
    })
    .onRequest('session/prompt', ({ params }) => sessionOf(params.sessionId).prompt(params))
    .onRequest('_session/steering', steeringSchema.parse, ({ params: { sessionId, prompt, _meta } }) => ({
      outcome: sessionOf(sessionId).steer(prompt as acp.ContentBlock[], _meta?.sprout?.endsWait)
        ? 'injected'
        : 'promptRequired',
    }))
    .onNotification('session/cancel', ({ params }) => void sessions.get(params.sessionId)?.cancel())
    .onRequest('session/close', async ({ params: { sessionId } }) => {
      const session = sessionOf(sessionId);
      sessions.delete(sessionId);
      await session.close();
      return {};
    })
    .connect(stream);
  await unlessAborted(connection.closed, stop).catch(() => {});
  await Promise.all([...sessions.values()].map((session) => session.close()));
}
