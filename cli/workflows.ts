import type { Command } from 'commander';
import { LIMITS } from '../protocol/limits.ts';
import { isRefusal, type Outcome, refuse } from '../protocol/refusal.ts';
import { perform, type Result } from './action.ts';
import type { CommandClient } from './command-client.ts';
import { readStandardInput, readText } from './text-file.ts';

const NO_CHANNEL = refuse('invalid_input', 'the workflow has no channel', 'Name one with --channel');

async function readChecked(client: CommandClient, path: string) {
  const yaml_definition = readText(path);
  if (isRefusal(yaml_definition)) return yaml_definition;
  const checked = await client.call('check_workflow', { yaml_definition });
  return isRefusal(checked) ? checked : { ...checked, yaml_definition };
}

async function check(client: CommandClient, path: string): Promise<Outcome<Result>> {
  const checked = await readChecked(client, path);
  return isRefusal(checked)
    ? checked
    : { json: { name: checked.name }, text: `${JSON.stringify(checked.name)} is valid.` };
}

/** Replaces the caller's workflow of that name in the channel, or else adds one. */
async function apply(client: CommandClient, path: string, channel: string | undefined): Promise<Outcome<Result>> {
  const [checked, self] = await Promise.all([readChecked(client, path), client.call('whoami', {})]);
  if (isRefusal(checked)) return checked;
  if (isRefusal(self)) return self;
  const { name, yaml_definition } = checked;
  const channel_id = channel ?? checked.channel_id;
  if (!channel_id) return NO_CHANNEL;
  const listed = await client.call('list_workflows', { channel_id, limit: LIMITS.pageItems });
  if (isRefusal(listed)) return listed;
  const old = listed.workflows.find((workflow) => workflow.name === name && workflow.owner_pubkey === self.pubkey);
  const saved = await (old
    ? client.call('update_workflow', { workflow_id: old.id, yaml_definition })
    : client.call('create_workflow', { channel_id, yaml_definition }));
  if (isRefusal(saved)) return saved;
  const webhook = saved.webhook_secret
    ? `\nIts webhook is ${client.relay.url}/hooks/${saved.id}\nX-Webhook-Secret, shown only now: ${saved.webhook_secret}`
    : '';
  return { json: saved, text: `${old ? 'Updated' : 'Created'} ${JSON.stringify(name)} as ${saved.id}${webhook}` };
}

async function setSecret(client: CommandClient, name: string, hosts: string[]): Promise<Outcome<Result>> {
  if (process.stdin.isTTY) console.error('Type the secret, and then Enter and Ctrl-D.');
  const stored = await client.call('set_secret', {
    name,
    hosts,
    value: (await readStandardInput()).replace(/\r?\n$/, ''),
  });
  return isRefusal(stored) ? stored : { json: stored, text: `Stored ${stored.name} for ${stored.hosts.join(', ')}` };
}

/** The catalogue has made both groups. */
export function addWorkflowCommands(program: Command): void {
  const group = (name: string): Command | undefined => program.commands.find((command) => command.name() === name);
  group('workflows')
    ?.command('check <file>')
    .description('Check a YAML file as saving it would.')
    .action((path: string, _options: object, command: Command) => perform(command, (client) => check(client, path)));
  group('workflows')
    ?.command('apply <file>')
    .description('Save a YAML file as a workflow. It replaces yours of the same name in that channel.')
    .option('--channel <name>', "default: the trigger's channel_id")
    .action((path: string, { channel }: { channel?: string }, command: Command) =>
      perform(command, (client) => apply(client, path, channel)),
    );
  group('secrets')
    ?.command('set <name> <hosts...>')
    .description('Store a secret for your workflows to send to these hosts. It is read from standard input.')
    .action((name: string, hosts: string[], _options: object, command: Command) =>
      perform(command, (client) => setSecret(client, name, hosts)),
    );
}
