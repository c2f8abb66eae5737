import { type Context, Hono } from 'hono';
import { parse as parseRange } from 'range-parser';
import { fileNameField } from '../../operations/files.ts';
import { checkRoom } from '../../platform/file-store.ts';
import { filePorts, openFile } from '../../platform/ports/files.ts';
import { checkRate } from '../../platform/rate-limit.ts';
import { refusalResponse } from '../../platform/refusal-response.ts';
import { tagValues } from '../../protocol/event.ts';
import { checkScope, type Scope } from '../../protocol/identity.ts';
import { Kind } from '../../protocol/kinds.ts';
import { isRefusal, type Outcome, parseWith, type Refusal, refuse, unknownFile } from '../../protocol/refusal.ts';
import type { FileView } from '../../protocol/views.ts';
import { type AppEnv, authenticated, type HttpCall } from '../request-context.ts';

// Only what a browser shows without running anything keeps its type. SVG, HTML, XML and PDF can all hold scripts.
const INERT = /^(image\/(png|jpeg|gif|webp|avif)|video\/(mp4|webm|ogg)|audio\/(mpeg|mp4|ogg|wav|webm|flac))$/;
const FILE = ':file{[0-9a-f]{64}(?:\\.[0-9A-Za-z]+)?}';
const FILE_PATHS = [`/${FILE}`, `/media/${FILE}`];
const UNSATISFIABLE = 2;
const UPLOAD_PATHS = ['/upload', '/media/upload'];

/** The files to which the request's event is limited. Empty if it is not. */
function signedHashes({ proof }: HttpCall): string[] {
  return proof ? tagValues(proof, proof.kind === Kind.blossomAuth ? 'x' : 'payload') : [];
}

/** The hash in the path, if the caller may ask about it. */
function namedHash({ req, var: { call } }: Context<AppEnv>, scope: Scope): Outcome<string> {
  const { identity } = call.caller;
  const refusal = checkScope(identity, scope) ?? checkRate(call.env, identity.pubkey, 'calls');
  if (refusal) return refusal;
  const sha256 = req.param('file')?.slice(0, 64) ?? '';
  const signed = call.proof?.kind === Kind.blossomAuth ? signedHashes(call) : undefined;
  // An event that names no file serves for reading any, but never for deleting.
  if (!signed || signed.includes(sha256) || (signed.length === 0 && req.method !== 'DELETE')) return sha256;
  return refuse(
    'unauthenticated',
    'authentication failed: no x tag names this file',
    'Sign a new authentication event',
  );
}

function checkUpload({ env, caller }: HttpCall, length: string | undefined): Refusal | undefined {
  const refusal = checkScope(caller.identity, 'files:write');
  if (refusal) return refusal;
  if (/^\d+$/.test(length ?? '')) return checkRoom(env, Number(length));
  return refuse('invalid_input', 'an upload must say how long it is', 'Send a Content-Length header');
}

async function upload({ req, var: { call } }: Context<AppEnv>): Promise<Outcome<Response>> {
  const length = req.header('Content-Length');
  const name = checkUpload(call, length) ?? parseWith(fileNameField.optional(), req.query('name'), 'name');
  if (isRefusal(name)) return name;
  const announced = req.header('X-SHA-256')?.toLowerCase();
  const file = await filePorts(call).store({
    name: name ?? null,
    type: req.header('Content-Type'),
    size: Number(length),
    body: req.raw.body ?? new Blob([]).stream(),
    claims: [signedHashes(call), announced ? [announced] : []].filter((hashes) => hashes.length > 0),
  });
  return isRefusal(file) ? file : Response.json(file);
}

function headersOf({ type, name }: FileView): Headers {
  const isInert = INERT.test(type);
  const encodedName =
    name && encodeURIComponent(name.toWellFormed()).replace(/['()*]/g, (sign) => `%${sign.charCodeAt(0).toString(16)}`);
  return new Headers({
    'Content-Type': isInert ? type : 'application/octet-stream',
    'Content-Disposition': `${isInert ? 'inline' : 'attachment'}${encodedName ? `; filename*=UTF-8''${encodedName}` : ''}`,
    'Content-Security-Policy': "default-src 'none'; sandbox",
    'X-Content-Type-Options': 'nosniff',
    // Access can be taken away, so every use asks again.
    'Cache-Control': 'private, no-store',
    'Accept-Ranges': 'bytes',
  });
}

async function download(c: Context<AppEnv>): Promise<Outcome<Response>> {
  const { call } = c.var;
  const sha256 = namedHash(c, 'files:read');
  const opened = isRefusal(sha256) ? sha256 : await openFile(call, sha256);
  if (isRefusal(opened)) return opened;
  const { size } = opened.file;
  const headers = headersOf(opened.file);
  // RFC 9110: a range in any other unit is ignored.
  const { code, ranges } = parseRange(size, /^bytes=.*/i.exec(c.req.header('Range') ?? '')?.[0] ?? '');
  if (code === UNSATISFIABLE && ranges.length === 0)
    return new Response(null, { status: 416, headers: { 'Content-Range': `bytes */${size}` } });
  const range = code === 0 && ranges.length === 1 ? ranges[0] : undefined;
  const length = range ? range.end - range.start + 1 : size;
  if (range) headers.set('Content-Range', `bytes ${range.start}-${range.end}/${size}`);
  headers.set('Content-Length', String(length));
  const body = c.req.method === 'HEAD' ? null : (await opened.read(range && { offset: range.start, length }))?.body;
  return body === undefined
    ? unknownFile(opened.file.sha256)
    : new Response(body, { status: range ? 206 : 200, headers });
}

async function remove(c: Context<AppEnv>): Promise<Outcome<Response>> {
  const sha256 = namedHash(c, 'files:write');
  const removed = isRefusal(sha256) ? sha256 : await filePorts(c.var.call).remove(sha256);
  return isRefusal(removed) ? removed : Response.json(removed);
}

/** BUD-06: whether an upload would be taken. Hono serves a HEAD by its GET. */
async function preflight({ req, var: { call } }: Context<AppEnv>): Promise<Outcome<Response>> {
  return checkUpload(call, req.header('X-Content-Length')) ?? new Response(null);
}

/**
 * Sends a refusal at once, and ends it only when the upload has been read. A connection that closes on an unread
 * upload can be reset before its client has seen the reason.
 */
function outlastingUpload(refusal: Response, { body, bodyUsed }: Request): Response {
  if (!body || bodyUsed) return refusal;
  const flush = (): Promise<void> => body.pipeTo(new WritableStream()).catch(() => {});
  return new Response(refusal.body?.pipeThrough(new TransformStream({ flush })), refusal);
}

const answering = (handle: (c: Context<AppEnv>) => Promise<Outcome<Response>>) => async (c: Context<AppEnv>) => {
  const outcome = await handle(c);
  return isRefusal(outcome) ? outlastingUpload(refusalResponse(outcome), c.req.raw) : outcome;
};

export const blossomRoutes = new Hono<AppEnv>()
  .on('PUT', UPLOAD_PATHS, authenticated({ blossom: 'upload' }), answering(upload))
  .on('GET', UPLOAD_PATHS, authenticated({ blossom: 'upload' }), answering(preflight))
  .on('GET', FILE_PATHS, authenticated({ blossom: 'get' }), answering(download))
  .on('DELETE', FILE_PATHS, authenticated({ blossom: 'delete' }), answering(remove));
