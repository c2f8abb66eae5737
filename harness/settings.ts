import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { z } from 'zod';
import { DEFAULT_RELAY_URL } from '../client/settings.ts';
import { gateSchema } from '../protocol/identity.ts';
import { LIMITS } from '../protocol/limits.ts';
import { LOG_FORMATS, LOG_LEVELS } from './log.ts';
import { PRESETS } from './presets.ts';

const WEEK_SECONDS = 7 * 86_400;

function seconds(fallback: number, most = WEEK_SECONDS) {
  const error = `seconds, above 0 and up to ${most}`;
  return z.coerce.number({ error }).positive(error).max(most, error).default(fallback);
}

function oneOf<const Choice extends string>(choices: readonly Choice[]) {
  return z.enum(choices, { error: `one of ${choices.join(', ')}` });
}

const text = z.string().optional();
const path = z.string().transform((given) => resolve(given));
const parallelError = `a whole number from 1 to ${LIMITS.parallelTurns}`;

/** Each setting is both a flag and a variable: `turnTimeout` is `--turn-timeout` and `SPROUT_ACP_TURN_TIMEOUT`. */
export const settingsSchema = z.object({
  relayUrl: text.describe(`The relay, in ws or http form. Default: ${DEFAULT_RELAY_URL}`),
  agent: oneOf(Object.keys(PRESETS) as (keyof typeof PRESETS)[])
    .optional()
    .describe(`A known agent: ${Object.keys(PRESETS).join(', ')}`),
  agentCommand: text.describe('The program to start, for any other agent that speaks ACP. Default: the built-in one'),
  agentArgs: text.describe('Its arguments, comma-separated'),
  systemPrompt: text.describe("The agent's persona. Default: the one that the relay keeps"),
  systemPromptFile: path.optional().describe('A file that holds the persona'),
  model: text.describe("One of the agent's models, by id or name"),
  mode: text.describe("One of the agent's modes, by id"),
  mcpConfig: path.optional().describe('A JSON file of further MCP servers, under `mcpServers`'),
  cwd: path
    .refine((folder) => statSync(folder, { throwIfNoEntry: false })?.isDirectory(), 'a folder that exists')
    .optional()
    .describe('A project folder. Default: a folder for each conversation'),
  stateDir: path.optional().describe("Where sessions, those folders and the agent's own log are kept"),
  parallel: z.coerce
    .number({ error: parallelError })
    .int(parallelError)
    .min(1, parallelError)
    .max(LIMITS.parallelTurns, parallelError)
    .default(1)
    .describe('Turns at once, each in another conversation'),
  respondTo: oneOf(gateSchema.options)
    .default('members')
    .describe("Narrows the owner's gate: owner, allowlist or members"),
  permissions: oneOf(['ask', 'allow', 'deny'])
    .default('ask')
    .describe("For tools that are not Sprout's: ask (the owner), allow or deny"),
  permissionTimeout: seconds(600, LIMITS.permissionSeconds).describe(
    'Seconds before a request that nobody decides is denied',
  ),
  turnTimeout: seconds(3600).describe("A turn's total time, in seconds"),
  idleTimeout: seconds(900).describe('Seconds without a sign of life before a turn fails'),
  sessionTimeout: seconds(1800).describe('Seconds before an unused session is closed. It is resumed when needed'),
  logLevel: oneOf(LOG_LEVELS).default('info').describe(LOG_LEVELS.join(', ')),
  logFormat: oneOf(LOG_FORMATS).default('plain').describe(LOG_FORMATS.join(' or ')),
});

export type Settings = z.infer<typeof settingsSchema>;

const words = (name: string, separator: string): string => name.replace(/[A-Z]/g, (letter) => separator + letter);

export const flagOf = (name: string): string => `--${words(name, '-').toLowerCase()}`;

export const variableOf = (name: string): string =>
  `SPROUT_${name === 'relayUrl' ? '' : 'ACP_'}${words(name, '_').toUpperCase()}`;

export const SETTINGS = Object.entries(settingsSchema.shape).map(([name, schema]) => {
  const fallback = schema.safeParse(undefined).data;
  const meaning = `${schema.description}${fallback === undefined ? '' : `. Default: ${fallback}`}`;
  return { flag: flagOf(name), variable: variableOf(name), meaning };
});
