import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { createMiddleware } from 'hono/factory';
import { z } from 'zod';
import { loadFile } from '../../platform/archive/files.ts';
import { actOn, beginImport, loadStore, takeStep } from '../../platform/archive/import.ts';
import { Objects } from '../../platform/objects.ts';
import { refusalResponse } from '../../platform/refusal-response.ts';
import { settingsOf } from '../../platform/settings.ts';
import {
  fileSchema,
  importActionSchema,
  LARGEST_PAGE_BYTES,
  OBJECTS_PER_REQUEST,
  objectNameSchema,
  pageSchema,
  storeNameSchema,
} from '../../protocol/archive.ts';
import { decodeAuthHeader, verifyHttpAuth } from '../../protocol/auth-events.ts';
import { type NostrEvent, nowSeconds, tagValue } from '../../protocol/event.ts';
import { sha256Hex } from '../../protocol/keys.ts';
import { isRefusal, type Outcome, oversizedRequest, parseWith, refuse } from '../../protocol/refusal.ts';
import type { AppEnv } from '../request-context.ts';
import { answering, answerWith } from './transfer.ts';

const RELAYS_KEY_ONLY = refuse(
  'forbidden',
  'this relay takes no import, or none that is signed by this key',
  'Use "sprout import" on a new relay, with the archive that it was begun with',
);

/** Nobody is a member yet, so only the relay's own key counts. A replayed request finds its step done. */
function proofOf({ req, env }: Context<AppEnv>): Outcome<NostrEvent> {
  const [, encoded] = /^Nostr\s+(\S+)$/i.exec(req.header('Authorization') ?? '') ?? [];
  const decoded = encoded && env.SPROUT_IMPORT ? decodeAuthHeader(encoded) : RELAYS_KEY_ONLY;
  const proof = isRefusal(decoded) ? decoded : verifyHttpAuth(decoded.value, req, nowSeconds());
  return isRefusal(proof) || proof.pubkey === settingsOf(env).relayKey.pubkey ? proof : RELAYS_KEY_ONLY;
}

const withinLimit = bodyLimit({
  maxSize: LARGEST_PAGE_BYTES,
  onError: () => refusalResponse(oversizedRequest(LARGEST_PAGE_BYTES)),
});

/** The signature comes first, so that a stranger's body is never read. */
const signedWithBody = createMiddleware<AppEnv>(async (c, next) => {
  const proof = proofOf(c);
  if (isRefusal(proof)) return refusalResponse(proof);
  return withinLimit(c, async () => {
    if (tagValue(proof, 'payload') === sha256Hex(new Uint8Array(await c.req.arrayBuffer()))) await next();
    else c.res = refusalResponse(RELAYS_KEY_ONLY);
  });
});

const stepOf = ({ req }: Context<AppEnv>): number => Number(req.param('step'));

const actionSchema = z.object({
  action: importActionSchema,
  objects: z.array(objectNameSchema).max(OBJECTS_PER_REQUEST),
});

export const importRoutes = new Hono<AppEnv>()
  // A file is streamed, so the signed URL carries its hash.
  .post('/:step/file', async (c) => {
    const proof = proofOf(c);
    const file = isRefusal(proof) ? proof : parseWith(fileSchema, c.req.query(), 'query');
    if (isRefusal(file)) return refusalResponse(file);
    const [size, body] = [Number(c.req.header('Content-Length')), c.req.raw.body ?? new Blob([]).stream()];
    return answerWith(await takeStep(c.env, stepOf(c), () => loadFile(c.env, file, size, body)));
  })
  .use(signedWithBody)
  .post(
    '/',
    answering(z.object({ archive: z.uuid(), largestFile: z.int() }), ({ env }, { archive, largestFile }) =>
      beginImport(env, new Objects(env), archive, largestFile),
    ),
  )
  .post(
    '/:step/page',
    answering(z.object({ store: storeNameSchema, page: pageSchema }), (c, { store, page }) =>
      takeStep(c.env, stepOf(c), () => loadStore(c.env, new Objects(c.env), store, page)),
    ),
  )
  .post(
    '/:step/act',
    answering(actionSchema, (c, { action, objects }) =>
      takeStep(c.env, stepOf(c), () => actOn(new Objects(c.env), objects, action)),
    ),
  )
  .post('/:step/finish', async (c) => answerWith(await takeStep(c.env, stepOf(c), 'finish')));
