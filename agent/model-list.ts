import { z } from 'zod';
import type { Provider, ProviderAccess } from '../protocol/hosting.ts';
import { fetchWithin } from '../protocol/outgoing.ts';
import { isRefusal, type Outcome, parseJson, refuse } from '../protocol/refusal.ts';

const BOUNDS = { seconds: 5, bytes: 4 * 1024 * 1024 };

const DEFAULT_URLS: Record<Provider, string> = {
  anthropic: 'https://api.anthropic.com/v1',
  openai: 'https://api.openai.com/v1',
  'openai-compatible': 'http://localhost/v1',
  google: 'https://generativelanguage.googleapis.com/v1beta',
};

/** A bare host gets the provider's usual path, since their own SDKs differ in whether a base URL has it. */
export function baseUrlOf({ provider, baseUrl = DEFAULT_URLS[provider] }: ProviderAccess): string {
  const url = new URL(baseUrl);
  return url.origin + (url.pathname.replace(/\/+$/, '') || new URL(DEFAULT_URLS[provider]).pathname);
}

function requestOf(access: ProviderAccess): Request {
  const { provider, apiKey = '' } = access;
  const url = `${baseUrlOf(access)}/models`;
  if (provider === 'anthropic')
    return new Request(`${url}?limit=1000`, { headers: { 'x-api-key': apiKey, 'anthropic-version': '2023-06-01' } });
  if (provider === 'google') return new Request(`${url}?pageSize=1000`, { headers: { 'x-goog-api-key': apiKey } });
  return new Request(url, { headers: apiKey ? { Authorization: `Bearer ${apiKey}` } : {} });
}

const listSchema = z.union([
  z.object({ data: z.array(z.object({ id: z.string() })) }).transform(({ data }) => data.map(({ id }) => id)),
  z
    .object({ models: z.array(z.object({ name: z.string(), supportedGenerationMethods: z.array(z.string()) })) })
    .transform(({ models }) =>
      models.flatMap(({ name, supportedGenerationMethods: methods }) =>
        methods.includes('generateContent') ? name.replace(/^models\//, '') : [],
      ),
    ),
]);

/** Empty if the provider has no list. */
export async function listModels(access: ProviderAccess): Promise<Outcome<string[]>> {
  const fetched = await fetchWithin(access.fetch, requestOf(access), BOUNDS);
  if (isRefusal(fetched)) return fetched;
  if (fetched.status === 401 || fetched.status === 403)
    return refuse('invalid_input', `the provider has refused the key, with status ${fetched.status}`, 'Check the key');
  const json = parseJson(await fetched.body.text(), 'list');
  return isRefusal(json) ? [] : (listSchema.safeParse(json.value).data ?? []);
}
