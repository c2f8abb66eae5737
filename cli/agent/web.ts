import { lookup } from 'node:dns';
import type { LookupFunction } from 'node:net';
import type { Web } from '../../agent/web/settings.ts';
import type { Environment } from '../../client/settings.ts';
import { hostsIn } from '../../protocol/hosts.ts';
import { type Fetch, isListed, isPrivateHost } from '../../protocol/outgoing.ts';

/** A public name can stand for a private address. The check is on the very addresses that are then dialled. */
export const publicLookup: LookupFunction = (hostname, options, done) =>
  lookup(hostname, { ...options, all: true }, (error, addresses = []) => {
    const [first] = addresses;
    if (error || !first || addresses.some(({ address }) => isPrivateHost(address)))
      done(error ?? new Error('a private address'), '');
    else if (options.all) done(null, addresses);
    else done(null, first.address, first.family);
  });

export function webOf(env: Environment): Web {
  const privateHosts = hostsIn(env.SPROUT_PRIVATE_HOSTS);
  const guarded: Fetch = async (input, init) => {
    const { url, headers } = new Request(input);
    if (isListed(new URL(url), privateHosts)) return fetch(input, init);
    const undici = await import('undici');
    const dispatcher = new undici.Agent({ connect: { lookup: publicLookup }, pipelining: 0 });
    return undici.fetch(url, {
      headers: [...headers],
      signal: init?.signal,
      redirect: 'manual',
      dispatcher,
    }) as Promise<Response>;
  };
  return { fetch: guarded, privateHosts, operatorsFetch: fetch, backEnds: env };
}
