import { authorization, type Relay } from '../../client/relay.ts';
import { callRest } from '../../client/rest.ts';
import { CATALOGUE } from '../../operations/catalogue.ts';
import { isOfferedAs, isReadOnly, type Operation } from '../../operations/operation.ts';
import { orThrow } from '../../scripts/local/relay.ts';
import { AGENT_CASES } from './agents.ts';
import { AUTOMATION_CASES } from './automation.ts';
import type { Case, Trial } from './case.ts';
import { CHANNEL_CASES } from './channels.ts';
import { FILTERS, JOURNEYS, type Measure } from './journeys.ts';
import { MESSAGE_CASES } from './messages.ts';
import { PEOPLE_CASES } from './people.ts';
import { RUN_CASES } from './runs.ts';

/**
 * In the order of measuring. Reads come first, while both workspaces are still as they were filled.
 * Upkeep goes through the whole store, so it is done once, and may grow with it.
 */
const SORTS = ['read', 'write', 'upkeep'] as const;
export type Sort = (typeof SORTS)[number];

/** One row of the results. */
export interface Work {
  name: string;
  sort: Sort;
  measure: Measure;
}

type Fields = Record<string, unknown>;
type Call = (relay: Relay, operation: Operation, trial: Trial) => Promise<Fields>;

const CASES = {
  ...CHANNEL_CASES,
  ...MESSAGE_CASES,
  ...PEOPLE_CASES,
  ...AGENT_CASES,
  ...RUN_CASES,
  ...AUTOMATION_CASES,
} as Record<string, Case | Record<string, Case> | undefined>;

const overRest: Call = async (relay, operation, { input, binding }) =>
  orThrow(await callRest(relay, operation, { ...input }, { binding }));

const overMcp: Call = async (relay, { name }, { input }) => {
  const url = `${relay.url}/mcp`;
  const response = await fetch(url, {
    method: 'POST',
    headers: {
      Authorization: authorization(relay, url, 'POST'),
      Accept: 'application/json, text/event-stream',
      'Content-Type': 'application/json',
    },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name, arguments: input } }),
  });
  const reply = (await response.json()) as { result?: { isError?: boolean; structuredContent: Fields } };
  if (!reply.result || reply.result.isError) throw new Error(JSON.stringify(reply));
  return reply.result.structuredContent;
};

const measureOf =
  (operation: Operation, prepare: Case, call: Call): Measure =>
  async (scene) => {
    const trial = await prepare(scene);
    const start = performance.now();
    const output = await call((trial.as ?? scene.owner).client.relay, operation, trial);
    const took = performance.now() - start;
    operation.output.parse(output);
    if (trial.did && !(await trial.did(output))) throw new Error(`it did no work: ${JSON.stringify(output)}`);
    await trial.after?.(output);
    return took;
  };

function sortOf(operation: Operation): Sort {
  if (operation.name === 'rebuild_index') return 'upkeep';
  // An agent needs something to work on before it reads, and that adds a run to the workspace.
  return isReadOnly(operation) && !operation.agentsOnly ? 'read' : 'write';
}

function worksOf(operation: Operation): Work[] {
  const cases = CASES[operation.name] ?? {};
  const named: [string, Case][] =
    typeof cases === 'function'
      ? [[operation.name, cases]]
      : Object.entries(cases).map(([label, each]) => [`${operation.name}: ${label}`, each]);
  const calls = Object.entries({ REST: overRest, ...(isOfferedAs(operation, 'tool') && { MCP: overMcp }) });
  return named.flatMap(([name, prepare]) =>
    calls.map(([over, call]) => ({
      name: `${name}, ${over}`,
      sort: sortOf(operation),
      measure: measureOf(operation, prepare, call),
    })),
  );
}

const others = (measures: Record<string, Measure>, sort: Sort): Work[] =>
  Object.entries(measures).map(([name, measure]) => ({ name, sort, measure }));

export const WITHOUT_CASE = CATALOGUE.flatMap(({ name }) => (CASES[name] ? [] : name));

export const WORKS = [...others(FILTERS, 'read'), ...others(JOURNEYS, 'write'), ...CATALOGUE.flatMap(worksOf)].toSorted(
  (one, other) => SORTS.indexOf(one.sort) - SORTS.indexOf(other.sort),
);
