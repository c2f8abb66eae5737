import { type Command, Option } from 'commander';
import type { Credential } from '../client/relay.ts';
import { type FieldSchema, fromText } from '../operations/json-schema.ts';
import { isRefusal, type Outcome, refuse } from '../protocol/refusal.ts';
import { perform } from './action.ts';
import type { Outline } from './outline.ts';
import { render } from './render.ts';
import { specialFieldOf } from './special-fields.ts';

type Fields = Record<string, unknown>;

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

function typedInput({ fields, positional }: Outline, command: Command): Outcome<Fields> {
  const input: Fields = {};
  for (const [name, field] of Object.entries(fields)) {
    const flag = command.getOptionValue(new Option(`--${kebab(name)}`).attributeName());
    const argument = command.processedArgs[positional?.indexOf(name) ?? -1];
    if (flag !== undefined && argument !== undefined) {
      return refuse('invalid_input', `${kebab(name)} is given twice`, 'Give it by position or as a flag, not both');
    }
    const value = flag ?? argument;
    if (value !== undefined) input[name] = typeof value === 'string' ? fromText(field, value) : value;
  }
  return input;
}

async function gatherInput(outline: Outline, command: Command, credential: Credential): Promise<Outcome<Fields>> {
  const input = typedInput(outline, command);
  if (isRefusal(input)) return input;
  for (const name of Object.keys(outline.fields)) {
    const filled = await specialFieldOf(outline, name)?.fill(input, credential);
    if (isRefusal(filled)) return filled;
    Object.assign(input, filled);
  }
  return input;
}

function optionsFor(outline: Outline, name: string, field: FieldSchema): Option[] {
  const flag = kebab(name);
  const switchHelp = specialFieldOf(outline, name)?.switchHelp;
  if (switchHelp !== undefined) return switchHelp === null ? [] : [new Option(`--${flag}`, switchHelp)];
  const isBoolean = field.type === 'boolean';
  const option = new Option(`--${flag}${isBoolean ? '' : ' <value>'}`, describe(field));
  option.hideHelp(outline.positional?.includes(name) ?? false);
  // Only where leaving it out means something else.
  return isBoolean && field.default !== false ? [option, new Option(`--no-${flag}`)] : [option];
}

function parentFor(program: Command, { words: [group = '', verb], heading }: Outline): Command {
  if (verb === undefined) return program;
  const known = program.commands.find((command) => command.name() === group);
  return known ?? program.command(group).description(`Manage the workspace's ${group}.`).helpGroup(`${heading}:`);
}

/** Every input field is a flag, and the operation's `positional` fields can also be given in order. */
export function addOperation(program: Command, outline: Outline): void {
  const { words, description, heading, positional = [], fields } = outline;
  const command = parentFor(program, outline)
    .command(words.at(-1) ?? '')
    .description(description)
    .helpGroup(`${heading}:`);
  for (const name of positional) command.argument(`[${kebab(name)}]`, describe(fields[name] ?? {}));
  for (const [name, field] of Object.entries(fields))
    for (const option of optionsFor(outline, name, field)) command.addOption(option);
  command.action(() =>
    perform(command, async (client) => {
      const input = await gatherInput(outline, command, client.relay.credential);
      const output = isRefusal(input) ? input : await client.invoke(outline.name, input);
      return isRefusal(output) ? output : { json: output, text: render(outline, output) };
    }),
  );
}
