import { refusalFromResponse, unreachable } from '../../client/relay.ts';
import type { Incoming } from '../../client/transport.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { SOFTWARE } from '../../protocol/software.ts';
import { byNodeHttp } from '../node-transport.ts';
import { type Finding, failed, ok, refused, skipped } from './finding.ts';

const PATIENCE_MS = 10_000;
const SET_SECRETS = 'Its operator has to set that; "npm run deploy" sets both keys';

async function judgeHealth(url: string, response: Incoming): Promise<Finding> {
  const body = await response.text();
  const isJson = response.headers.get('Content-Type')?.includes('json');
  const { name, version, error } = (isJson && JSON.parse(body)) || {};
  if (name === SOFTWARE.name && error) return failed(error, "See the relay's log, and that D1 is bound as DB");
  if (name === SOFTWARE.name) {
    return version === SOFTWARE.version
      ? ok(`${url} runs version ${version}`)
      : failed(`${url} runs version ${version}, and this is ${SOFTWARE.version}`, 'Update the older one');
  }
  const refusal = refusalFromResponse({ url }, response.status, body);
  return refusal.refused === 'locked' ? failed(refusal.message, SET_SECRETS) : refused(refusal);
}

function judgeClock(date: string | null): Finding {
  const ahead = Math.round((Date.now() - Date.parse(date ?? '')) / 1000);
  if (Number.isNaN(ahead)) return skipped('the relay does not tell its time');
  const distance = `${Math.abs(ahead)} s ${ahead < 0 ? 'behind' : 'ahead of'} the relay`;
  return Math.abs(ahead) < LIMITS.authClockSeconds
    ? ok(distance)
    : failed(`${distance}, which refuses signatures from ${LIMITS.authClockSeconds} s`, 'Turn on network time (NTP)');
}

/** One request, with no credential, serves both checks. */
export async function checkRelayAndClock(url: string): Promise<{ relay: Finding; clock: Finding }> {
  try {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const response = await byNodeHttp(`${url}/api/health`, { method: 'GET', headers: {}, signal });
    return { clock: judgeClock(response.headers.get('Date')), relay: await judgeHealth(url, response) };
  } catch (error) {
    return { relay: refused(unreachable({ url }, error)), clock: skipped('it needs the relay') };
  }
}
