import { checkFileSize } from '../protocol/attachments.ts';
import { type Patience, patiently } from '../protocol/patience.ts';
import { isRefusal, type Outcome } from '../protocol/refusal.ts';
import type { FileView } from '../protocol/views.ts';
import { authorization, type Relay, refusalOf, unreachable } from './relay.ts';

// Files of any allowed size, streamed by Blossom's routes. The catalogue's operations carry only small ones.

function request(
  relay: Relay,
  method: string,
  path: string,
  body: Blob | undefined,
  options: Patience,
): Promise<Outcome<Response>> {
  const url = relay.url + path;
  return patiently(async () => {
    const headers = { Authorization: authorization(relay, url, method) };
    try {
      const response = await fetch(url, { method, headers, body, signal: options.signal, redirect: 'manual' });
      return response.ok ? response : await refusalOf(relay, response);
    } catch (error) {
      return unreachable(relay, error);
    }
  }, options);
}

export async function uploadFile(
  relay: Relay,
  file: Blob,
  name: string,
  options: Patience = {},
): Promise<Outcome<FileView>> {
  const response =
    checkFileSize(file.size) ??
    (await request(relay, 'PUT', `/upload?${new URLSearchParams({ name })}`, file, options));
  return isRefusal(response) ? response : ((await response.json()) as FileView);
}

export function downloadFile(relay: Relay, sha256: string, options: Patience = {}): Promise<Outcome<Response>> {
  return request(relay, 'GET', `/media/${encodeURIComponent(sha256)}`, undefined, options);
}
