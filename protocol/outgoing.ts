import ipaddr from 'ipaddr.js';
import { type Outcome, quoted, type Refusal, refuse } from './refusal.ts';

// The rules for a call to an address that a workflow, a script or a model has chosen.

export type Fetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>;

const LOCAL_NAME = /^[^.]*$|\.(localhost|local|internal|lan|home\.arpa)$/;

const bare = (hostname: string): string => hostname.replace(/^\[|\]$|\.$/g, '');

const rangeOf = (hostname: string): string | undefined =>
  ipaddr.isValid(bare(hostname)) ? ipaddr.process(bare(hostname)).range() : undefined;

export function isPrivateHost(hostname: string): boolean {
  const range = rangeOf(hostname);
  return range ? range !== 'unicast' : LOCAL_NAME.test(bare(hostname));
}

export const isListed = ({ host, hostname }: URL, hosts: string[]): boolean =>
  hosts.includes(host) || hosts.includes(hostname);

const privateAddress = (host: string): Refusal =>
  refuse('forbidden', `${quoted(host)} is a private address`, 'The operator can list it in SPROUT_PRIVATE_HOSTS');

/** `allowed` are the private hosts that the operator lists. */
export function checkAddress(url: URL, allowed: string[]): Refusal | undefined {
  if (!/^https?:$/.test(url.protocol) || url.username || url.password)
    return refuse('invalid_input', 'a url must begin with http:// or https:// and a plain host', 'Correct it');
  return !isPrivateHost(url.hostname) || isListed(url, allowed) ? undefined : privateAddress(url.host);
}

/** For a URL that a key or another credential is sent to. */
export function checkEncrypted({ protocol, hostname, host }: URL): Refusal | undefined {
  return protocol === 'https:' ||
    (protocol === 'http:' && (hostname === 'localhost' || rangeOf(hostname) === 'loopback'))
    ? undefined
    : refuse(
        'forbidden',
        `a key is not sent to ${quoted(host)} over plain HTTP`,
        'Use https://, or a loopback address',
      );
}

export interface Fetched {
  status: number;
  headers: Headers;
  body: Blob;
}

export interface Bounds {
  seconds: number;
  bytes: number;
  signal?: AbortSignal;
}

/** It follows no redirect. */
export async function fetchWithin(fetch: Fetch, request: Request, bounds: Bounds): Promise<Outcome<Fetched>> {
  const { seconds, bytes } = bounds;
  const timeout = new AbortController();
  // A timer that is left running would keep a Durable Object awake.
  const timer = setTimeout(() => timeout.abort(), seconds * 1000);
  try {
    const signal = AbortSignal.any([timeout.signal, bounds.signal ?? timeout.signal]);
    const { status, headers, body } = await fetch(request, { signal, redirect: 'manual' });
    const chunks: Uint8Array<ArrayBuffer>[] = [];
    let size = 0;
    for await (const chunk of body ?? []) {
      size += chunk.length;
      if (size > bytes)
        return refuse('too_large', `the response is larger than ${bytes} bytes`, 'Ask the server for less');
      chunks.push(chunk);
    }
    return { status, headers, body: new Blob(chunks) };
  } catch {
    // The runtime's own message may quote the URL, and so a secret.
    const why = timeout.signal.aborted ? `did not answer within ${seconds} s` : 'could not be reached';
    return refuse('unavailable', `${new URL(request.url).host} ${why}`, 'Check the url');
  } finally {
    clearTimeout(timer);
  }
}
