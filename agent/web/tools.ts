import { z } from 'zod';
import { LIMITS } from '../../protocol/limits.ts';
import { type Bounds, checkAddress, type Fetch, type Fetched, fetchWithin } from '../../protocol/outgoing.ts';
import { isRefusal, type Outcome, parseJson, refuse } from '../../protocol/refusal.ts';
import { SOFTWARE } from '../../protocol/software.ts';
import { defineTool, type Tool } from '../tools.ts';
import { backEndAt, type Web } from './settings.ts';

// Less than this is a page that builds itself by script, or a wall.
const ENOUGH_TEXT = 200;
const RESULTS_SHOWN = 10;
const HEADERS = { 'User-Agent': `${SOFTWARE.name}/${SOFTWARE.version}` };

const boundsOf = (signal: AbortSignal, seconds = LIMITS.webSeconds): Bounds => ({
  signal,
  seconds,
  bytes: LIMITS.webPageBytes,
});

async function fetchJson<Schema extends z.ZodType>(
  fetch: Fetch,
  request: Request,
  bounds: Bounds,
  schema: Schema,
): Promise<Outcome<z.output<Schema>>> {
  const fetched = await fetchWithin(fetch, request, bounds);
  if (isRefusal(fetched)) return fetched;
  const json = parseJson(await fetched.body.text(), 'response');
  const { data } = schema.safeParse(isRefusal(json) ? undefined : json.value);
  return (
    data ??
    refuse(
      'unavailable',
      `the back end answered ${fetched.status}, without the JSON that was expected`,
      'Tell its operator',
    )
  );
}

const wikiPageSchema = z.object({ parse: z.object({ title: z.string(), text: z.string() }) });

async function readWiki({ fetch }: Web, url: URL, signal: AbortSignal): Promise<string> {
  const page = /^\/wiki\/(.+)/.exec(url.pathname)?.[1];
  for (const path of page ? ['/w/api.php', '/api.php'] : []) {
    const query = `action=parse&format=json&formatversion=2&prop=text&redirects=1&disableeditsection=1&page=${page?.replace(/[&+]/g, encodeURIComponent)}`;
    const found = await fetchJson(
      fetch,
      new Request(`${url.origin}${path}?${query}`, { headers: HEADERS }),
      boundsOf(signal),
      wikiPageSchema,
    );
    if (!isRefusal(found))
      return `# ${found.parse.title}\n\n${(await import('./markdown.ts')).markdownOf(found.parse.text, url.href)}`;
  }
  return '';
}

async function readInBrowser({ operatorsFetch, backEnds }: Web, url: URL, signal: AbortSignal): Promise<string> {
  const [crawler, token] = [backEndAt(backEnds, 'SPROUT_CRAWLER_URL'), backEnds.SPROUT_CRAWLER_TOKEN];
  if (!crawler) return '';
  const headers = { 'Content-Type': 'application/json', ...(token && { Authorization: `Bearer ${token}` }) };
  const request = new Request(`${crawler}/md`, { method: 'POST', headers, body: JSON.stringify({ url, f: 'fit' }) });
  const page = await fetchJson(
    operatorsFetch,
    request,
    boundsOf(signal, 3 * LIMITS.webSeconds),
    z.object({ markdown: z.string() }),
  );
  return isRefusal(page) ? '' : page.markdown;
}

async function textIn({ headers, body }: Fetched): Promise<string> {
  const bytes = await body.bytes();
  const declared = `${headers.get('Content-Type')} ${new TextDecoder().decode(bytes.subarray(0, 1024))}`;
  return new TextDecoder(/charset=["']?([\w-]+)/i.exec(declared)?.[1]).decode(bytes);
}

async function readPage(web: Web, url: URL, isRaw: boolean, signal: AbortSignal): Promise<Outcome<string>> {
  const wiki = isRaw ? '' : await readWiki(web, url, signal);
  if (wiki.length >= ENOUGH_TEXT) return wiki;
  const fetched = await fetchWithin(web.fetch, new Request(url, { headers: HEADERS }), boundsOf(signal));
  if (isRefusal(fetched)) return fetched;
  const { status, headers } = fetched;
  const [type, target] = [headers.get('Content-Type') ?? 'text/html', headers.get('Location')];
  if (status >= 300 && status < 400 && target)
    return `This redirects to ${URL.parse(target, url.href) ?? target}. Read that if you want it.`;
  if (!/^text\/|json|xml|javascript/i.test(type))
    return refuse('invalid_input', `this is ${type}, and no text`, 'Look for a page about it');
  const failure = status < 300 ? undefined : refuse('unavailable', `${url.host} answered ${status}`, 'Check the url');
  if (isRaw || !/html/i.test(type) || status === 404) return failure ?? textIn(fetched);
  const text = failure ? '' : (await import('./markdown.ts')).readableMarkdownOf(await textIn(fetched), url.href);
  const rendered = text.length >= ENOUGH_TEXT ? '' : await readInBrowser(web, url, signal);
  return (rendered.length > text.length ? rendered : text) || (failure ?? 'The page has no readable text.');
}

const readInput = z.strictObject({
  url: z.string().trim().refine(URL.canParse, 'expected a whole URL'),
  raw: z.boolean().default(false).describe('The source, and not its readable text'),
});
const searchInput = z.strictObject({ query: z.string().trim().min(1).max(LIMITS.searchLength) });

const resultsSchema = z.object({
  results: z.array(z.object({ url: z.string(), title: z.string().catch(''), content: z.string().catch('') })),
  unresponsive_engines: z.array(z.unknown()).default([]),
});

async function search({ operatorsFetch }: Web, base: string, q: string, signal: AbortSignal): Promise<Outcome<string>> {
  const request = new Request(`${base}/search?${new URLSearchParams({ q, format: 'json' })}`, { headers: HEADERS });
  const found = await fetchJson(operatorsFetch, request, boundsOf(signal), resultsSchema);
  if (isRefusal(found)) return found;
  const hits = found.results
    .slice(0, RESULTS_SHOWN)
    .map(({ title, url, content }) => `${title}\n${url}\n${content}`.trim());
  const caveat = found.unresponsive_engines.length > 0 ? ['(Partial: some search engines did not answer.)'] : [];
  return [...(hits.length > 0 ? hits : ['Nothing was found.']), ...caveat].join('\n\n');
}

export function webTools(web: Web): Tool[] {
  const searxng = backEndAt(web.backEnds, 'SPROUT_SEARXNG_URL');
  const reading = defineTool({
    name: 'read_web',
    description: 'Read a public web page, as Markdown.',
    input: readInput,
    kind: 'fetch',
    isRepeatable: true,
    titleOf: ({ url }) => `Read ${url}`,
    run: ({ url, raw }, { signal }) =>
      checkAddress(new URL(url), web.privateHosts) ?? readPage(web, new URL(url), raw, signal),
  });
  if (!searxng) return [reading];
  const searching = defineTool({
    name: 'search_web',
    description: 'Search the web. The tool search is for this workspace.',
    input: searchInput,
    kind: 'search',
    isRepeatable: true,
    titleOf: ({ query }) => `Search for ${query}`,
    run: ({ query }, { signal }) => search(web, searxng, query, signal),
  });
  return [reading, searching];
}
