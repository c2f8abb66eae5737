import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import Table from 'cli-table3';
import { type LocalRelay, startLocalRelay } from '../scripts/local/relay.ts';
import { writePrivateJson } from '../scripts/local/state.ts';
import { type Benchmark, timeInTurns } from './support/benchmark.ts';
import { wordOfRank } from './support/chatter.ts';
import { type Filled, fillWorkspace } from './support/fill.ts';

const SIZES = [10_000, 100_000];
const HIGHEST_RATIO = 2;
const ROUNDS = 101;

/** A path to get, or a path and a body to post. Without a token, the member of every channel asks. */
type Read = (filled: Filled) => { path: string; body?: object; token?: string };

const search = (q: string): ReturnType<Read> => ({ path: `/api/search?${new URLSearchParams({ q })}` });
const [common, nextCommon, middling, rare] = [0, 1, 400, 8000].map(wordOfRank) as [string, string, string, string];

const READS: Record<string, Read> = {
  'history page': ({ busiestChannel }) => ({ path: `/api/channels/${busiestChannel}/messages?with_threads=true` }),
  thread: ({ busiestChannel, thread }) => ({ path: `/api/channels/${busiestChannel}/threads/${thread}` }),
  feed: () => ({ path: '/api/feed' }),
  'channels, with unread counts': () => ({ path: '/api/channels?limit=200' }),
  'search: a rare word': () => search(rare),
  'search: a middling word': () => search(middling),
  'search: the commonest word': () => search(common),
  'search: two common words': () => search(`${common} ${nextCommon}`),
  'search: a prefix': () => search(`${wordOfRank(40)}*`),
  'search: in a busy channel': ({ busiestChannel }) => search(`${common} in:${busiestChannel}`),
  'search: in a quiet channel': ({ quietChannel }) => search(`${common} in:${quietChannel}`),
  'search: one letter as a prefix': () => search(`${common[0]}*`),
  "a guest's feed": ({ guest }) => ({ path: '/api/feed', token: guest.token }),
  "a guest's search": ({ guest }) => ({ ...search(common), token: guest.token }),
  'filter: #p': ({ reader }) => ({ path: '/query', body: [{ '#p': [reader.pubkey], limit: 20 }] }),
  'filter: #e': ({ thread }) => ({ path: '/query', body: [{ '#e': [thread], limit: 20 }] }),
};

/** A folder without the note of a finished fill holds one that was cut short. */
async function ensureFilled(folder: string, messages: number): Promise<Filled> {
  const note = join(folder, 'filled.json');
  if (!existsSync(note)) {
    rmSync(folder, { recursive: true, force: true });
    const relay = await startLocalRelay(0, folder);
    writePrivateJson(note, await fillWorkspace(relay, messages).finally(() => relay.stop()));
  }
  return JSON.parse(readFileSync(note, 'utf8'));
}

function request({ url }: LocalRelay, filled: Filled, read: Read): () => Promise<void> {
  const { path, body, token = filled.reader.token } = read(filled);
  const headers = { Authorization: `Bearer ${token}` };
  return async () => {
    const response = await fetch(url + path, { headers, ...(body && { method: 'POST', body: JSON.stringify(body) }) });
    const text = await response.text();
    // An answer that holds nothing would be quick at any size.
    if (!response.ok || !text.includes('"created_at"')) throw new Error(`${path} gave ${response.status}: ${text}`);
  };
}

/** Reads must take at most twice as long in a workspace ten times the size. */
export const run: Benchmark = async (folder) => {
  const stores = SIZES.map((messages) => ({ messages, folder: join(folder, String(messages)) }));
  const fills = await Promise.all(stores.map((store) => ensureFilled(store.folder, store.messages)));
  const relays = await Promise.all(stores.map((store) => startLocalRelay(0, store.folder)));
  const head = ['median', ...SIZES.map((size) => `${size.toLocaleString('en')} messages`), 'ratio'];
  const table = new Table({ head, style: { head: [], border: [], compact: true } });
  let isMet = true;
  try {
    for (const [name, read] of Object.entries(READS)) {
      const requests = relays.map((relay, at) => request(relay, fills[at] as Filled, read));
      const [small = 0, large = 0] = await timeInTurns(requests, ROUNDS);
      table.push([name, `${small.toFixed(1)} ms`, `${large.toFixed(1)} ms`, (large / small).toFixed(2)]);
      isMet &&= large / small <= HIGHEST_RATIO;
    }
  } finally {
    await Promise.all(relays.map((relay) => relay.stop()));
  }
  console.log(`${table}\n${isMet ? 'Every' : 'Not every'} ratio is at most ${HIGHEST_RATIO}.`);
  return isMet;
};
