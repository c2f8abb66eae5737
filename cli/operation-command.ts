import { text } from 'node:stream/consumers';
import { type Command, Option } from 'commander';
import { nsecEncode } from 'nostr-tools/nip19';
import type { SproutClient } from '../client/client.ts';
import { API_KEY_VARIABLE } from '../harness/agent-settings.ts';
import { type FieldSchema, fromText, inputSchemaOf } from '../operations/json-schema.ts';
import { commandOf, type Operation } from '../operations/operation.ts';
import { isRefusal, type Outcome, refuse } from '../protocol/refusal.ts';
import { perform } from './action.ts';
import { render } from './render.ts';
import { readPersona } from './text-file.ts';

// A secret on a command line shows in process lists and shell history, so these fields come from the environment.
const KEY_FIELD = 'private_key';
const API_KEY_FIELD = 'api_key';

const kebab = (name: string): string => name.replaceAll('_', '-');

function describe({ description, enum: choices, type, default: fallback }: FieldSchema): string {
  const notes = [
    description,
    choices?.join(' or '),
    type === 'array' && 'comma-separated',
    fallback !== undefined && type !== 'boolean' && `default: ${fallback}`,
  ];
  return notes.filter(Boolean).join('; ');
}

async function gatherInput(
  operation: Operation,
  command: Command,
  { relay }: SproutClient,
): Promise<Outcome<Record<string, unknown>>> {
  const { properties } = inputSchemaOf(operation);
  const input: Record<string, unknown> = {};
  for (const [name, field] of Object.entries(properties)) {
    const flag = command.getOptionValue(new Option(`--${kebab(name)}`).attributeName());
    const argument = command.processedArgs[operation.positional?.indexOf(name) ?? -1];
    if (flag !== undefined && argument !== undefined) {
      return refuse('invalid_input', `${kebab(name)} is given twice`, 'Give it by position or as a flag, not both');
    }
    const value = flag ?? argument;
    if (value !== undefined) input[name] = typeof value === 'string' ? fromText(field, value) : value;
  }
  const persona = typeof input.persona === 'string' ? await readPersona(input.persona) : undefined;
  if (isRefusal(persona)) return persona;
  if (persona !== undefined) input.persona = persona;
  if (operation.name === 'write_agent_memory' && input.content === '-') input.content = await text(process.stdin);
  // The key in the environment is for the address beside it.
  if (input.provider && input[API_KEY_FIELD]) input.base_url ??= process.env.SPROUT_AGENT_BASE_URL || undefined;
  if (input[API_KEY_FIELD]) input[API_KEY_FIELD] = process.env[API_KEY_VARIABLE];
  if (API_KEY_FIELD in input && !input[API_KEY_FIELD])
    return refuse('invalid_input', `${API_KEY_VARIABLE} is not set`, 'Put the key in it');
  if (KEY_FIELD in properties && 'key' in relay.credential) input[KEY_FIELD] = nsecEncode(relay.credential.key.secret);
  return input;
}

function parentFor(program: Command, operation: Operation, heading: string): Command {
  if (operation.command?.length !== 2) return program;
  const [group] = operation.command;
  const known = program.commands.find((command) => command.name() === group);
  return known ?? program.command(group).description(`Manage the workspace's ${group}.`).helpGroup(`${heading}:`);
}

/** Every input field is a flag, and the operation's `positional` fields can also be given in order. */
export function addOperation(program: Command, operation: Operation, heading: string): void {
  const { properties } = inputSchemaOf(operation);
  const command = parentFor(program, operation, heading)
    .command(commandOf(operation).at(-1) ?? '')
    .description(operation.description)
    .helpGroup(`${heading}:`);
  for (const name of operation.positional ?? []) command.argument(`[${kebab(name)}]`, describe(properties[name] ?? {}));
  for (const [name, field] of Object.entries(properties)) {
    const option =
      name === API_KEY_FIELD
        ? new Option('--api-key', `take it from ${API_KEY_VARIABLE}`)
        : new Option(`--${kebab(name)}${field.type === 'boolean' ? '' : ' <value>'}`, describe(field));
    if (name !== KEY_FIELD) command.addOption(option.hideHelp(operation.positional?.includes(name) ?? false));
    // Only where leaving it out means something else.
    if (field.type === 'boolean' && field.default !== false) command.option(`--no-${kebab(name)}`);
  }
  command.action(() =>
    perform(command, async (client) => {
      const input = await gatherInput(operation, command, client);
      const output = isRefusal(input) ? input : await client.invoke(operation, input);
      return isRefusal(output) ? output : { json: output, text: render(operation, output) };
    }),
  );
}
