import type { Fetch } from '../../protocol/outgoing.ts';

/** How the agent reaches the web. */
export interface Web {
  /** For addresses that the model has chosen. It reaches no private one that is not listed. */
  fetch: Fetch;
  privateHosts: string[];
  /** For the back ends below, which the operator has configured. */
  operatorsFetch: Fetch;
  backEnds: BackEnds;
}

export interface BackEnds {
  SPROUT_SEARXNG_URL?: string;
  SPROUT_CRAWLER_URL?: string;
  SPROUT_CRAWLER_TOKEN?: string;
}

type Variable = 'SPROUT_SEARXNG_URL' | 'SPROUT_CRAWLER_URL';

/** Without a slash at its end. */
export function backEndAt(backEnds: BackEnds, variable: Variable): string | undefined {
  const url = backEnds[variable]?.trim() ?? '';
  return /^https?:\/\//i.test(url) && URL.canParse(url) ? url.replace(/\/+$/, '') : undefined;
}

/** For a health check: what can be offered, and why the rest cannot. */
export function webToolsStanding(backEnds: BackEnds): Record<string, { available: boolean; reason?: string }> {
  const needing = (variable: Variable) =>
    backEndAt(backEnds, variable)
      ? { available: true }
      : { available: false, reason: `${variable} is ${backEnds[variable] ? 'no http or https URL' : 'not set'}` };
  return {
    read_web: { available: true },
    read_web_in_browser: needing('SPROUT_CRAWLER_URL'),
    search_web: needing('SPROUT_SEARXNG_URL'),
  };
}
