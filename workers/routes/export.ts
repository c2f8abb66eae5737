import { type Context, Hono } from 'hono';
import { z } from 'zod';
import { markDatabase } from '../../platform/archive/database.ts';
import { beginExport, checkExport, endExport, markObjects, readStore } from '../../platform/archive/export.ts';
import { storeOf } from '../../platform/file-store.ts';
import { refusalResponse } from '../../platform/refusal-response.ts';
import { settingsOf } from '../../platform/settings.ts';
import {
  type DatabaseMarked,
  fileSchema,
  OBJECTS_PER_REQUEST,
  objectNameSchema,
  placeSchema,
  storeNameSchema,
} from '../../protocol/archive.ts';
import { Kind } from '../../protocol/kinds.ts';
import { isRefusal, refuse, unknownFile } from '../../protocol/refusal.ts';
import { type AppEnv, authenticated, type HttpCall } from '../request-context.ts';
import { answering } from './transfer.ts';

const OWNERS_KEY_ONLY = refuse(
  'forbidden',
  "only the workspace's owner can export it, and only by their key",
  "Set SPROUT_PRIVATE_KEY to the owner's key",
);

/** For the requests that follow the first. */
function during<Schema extends z.ZodType>(
  schema: Schema,
  work: (call: HttpCall, id: string, input: z.output<Schema>) => Promise<object>,
): (c: Context<AppEnv>) => Promise<Response> {
  return answering(schema, async ({ env, req, var: { call } }, input) => {
    const id = req.param('id') as string;
    return (await checkExport(env, id)) ?? work(call, id, input);
  });
}

const markSchema = z.object({ objects: z.array(objectNameSchema).max(OBJECTS_PER_REQUEST), until: z.number() });

export const exportRoutes = new Hono<AppEnv>()
  .use(authenticated(), async ({ env, var: { call } }, next) => {
    // An export gives the relay's key, which is more than any token or browser's session may have.
    const { kind, pubkey } = call.proof ?? {};
    return kind === Kind.httpAuth && pubkey === settingsOf(env).owner ? next() : refusalResponse(OWNERS_KEY_ONLY);
  })
  .post(
    '/',
    answering(z.object({}), ({ env, var: { call } }) => beginExport(env, call.objects)),
  )
  .post(
    '/:id/mark-objects',
    during(markSchema, ({ env, objects }, id, input) => markObjects(env, objects, id, input.objects, input.until)),
  )
  .post(
    '/:id/mark-database',
    during(
      z.object({}),
      async ({ env }): Promise<DatabaseMarked> => ({ objects: await markDatabase(env), now: Date.now() }),
    ),
  )
  .post(
    '/:id/page',
    during(z.object({ store: storeNameSchema, from: placeSchema }), ({ env, objects }, id, { store, from }) =>
      readStore(env, objects, id, store, from),
    ),
  )
  .post(
    '/:id/file',
    during(fileSchema, async ({ env }, _id, { object, sha256 }) => {
      const store = storeOf(env, object);
      if (isRefusal(store)) return store;
      const file = await store.get(object);
      return file ? new Response(file.body) : unknownFile(sha256);
    }),
  )
  .post(
    '/:id/end',
    answering(z.object({}), async ({ env, req, var: { call } }) => ({
      isUnfinished: await endExport(env, call.objects, req.param('id') as string),
    })),
  );
