import { OUTLINES } from 'virtual:outlines';
import { type Command, Option } from 'commander';
import { API_KEY_VARIABLE } from '../client/settings.ts';
import type { InputOf } from '../operations/catalogue.ts';
import { providerSchema } from '../protocol/hosting.ts';
import { isRefusal, type Outcome, refuse } from '../protocol/refusal.ts';
import { perform, type Result } from './action.ts';
import { parseCount } from './arguments.ts';
import type { CommandClient } from './command-client.ts';
import { addOperation } from './operation-command.ts';
import { readPersona } from './text-file.ts';

interface Options {
  hosted?: true;
  provider?: InputOf<'create_hosted_agent'>['provider'];
  model?: string;
  baseUrl?: string;
  persona?: string;
  description?: string;
  tools?: string;
  contextTokens?: number;
}

const NOT_HOSTED = refuse(
  'invalid_input',
  'this command makes a hosted agent',
  'Add --hosted. For one on a machine, use "sprout mint-token"',
);
const NO_MODEL = refuse('invalid_input', 'a hosted agent needs a provider and a model', 'Give --provider and --model');

async function create(client: CommandClient, name: string, options: Options): Promise<Outcome<Result>> {
  const { hosted, provider, model, baseUrl, description, tools, contextTokens } = options;
  if (!hosted) return NOT_HOSTED;
  if (!provider || !model) return NO_MODEL;
  const persona = options.persona === undefined ? undefined : readPersona(options.persona);
  if (isRefusal(persona)) return persona;
  const made = await client.call('create_hosted_agent', {
    name,
    provider,
    model,
    description,
    base_url: baseUrl,
    api_key: process.env[API_KEY_VARIABLE],
    persona,
    tools: tools?.split(','),
    context_tokens: contextTokens,
  });
  return isRefusal(made)
    ? made
    : { json: made, text: `@${made.name} is ready. Ask it with: sprout mention CHANNEL ${made.name} "Hello" --wait` };
}

/** The catalogue has made the group. */
export function addAgentCommands(program: Command): void {
  addOperation(program, { ...OUTLINES.list_agents, words: ['agents', 'list'] });
  program.commands
    .find((command) => command.name() === 'agents')
    ?.command('create <name>')
    .description(`Make an agent that the relay runs. Its provider's key is read from ${API_KEY_VARIABLE}.`)
    .option('--hosted', 'it needs no process anywhere')
    .addOption(new Option('--provider <name>').choices(providerSchema.options).env('SPROUT_AGENT_PROVIDER'))
    .addOption(new Option('--model <id>').env('SPROUT_AGENT_MODEL'))
    .addOption(new Option('--base-url <url>', "default: the provider's own").env('SPROUT_AGENT_BASE_URL'))
    .option('--persona <file>', 'a text file, or the text itself')
    .option('--description <text>', 'what it is for')
    .option('--tools <names>', 'the only tools that it may use, comma-separated')
    .addOption(
      new Option('--context-tokens <count>', "the model's window")
        .env('SPROUT_AGENT_CONTEXT_TOKENS')
        .argParser(parseCount),
    )
    .action((name: string, options: Options, command: Command) =>
      perform(command, (client) => create(client, name, options)),
    );
}
