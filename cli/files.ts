import { createWriteStream, openAsBlob } from 'node:fs';
import { rm, stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { Command } from 'commander';
import { downloadFile, uploadFile } from '../client/files.ts';
import { unreachable } from '../client/relay.ts';
import { sha256Field } from '../operations/fields.ts';
import { isRefusal, type Outcome, parseWith, quoted, type Refusal, refuse } from '../protocol/refusal.ts';
import { perform, type Result } from './action.ts';
import type { CommandClient } from './command-client.ts';

function fileFault(action: string, path: string, cause: string | undefined): Refusal {
  return refuse('invalid_input', `cannot ${action} ${quoted(path)} (${cause})`, 'Check the path');
}

async function open(path: string): Promise<Outcome<Blob>> {
  try {
    return (await stat(path)).isFile() ? await openAsBlob(path) : fileFault('read', path, 'it is not a file');
  } catch (error) {
    return fileFault('read', path, (error as NodeJS.ErrnoException).code);
  }
}

async function upload(
  client: CommandClient,
  path: string,
  channel: string | undefined,
  text: string,
): Promise<Outcome<Result>> {
  const blob = await open(path);
  const file = isRefusal(blob) ? blob : await uploadFile(client.relay, blob, basename(path));
  if (isRefusal(file)) return file;
  if (channel === undefined) return { json: file, text: file.sha256 };
  const sent = await client.call('send_message', { channel_id: channel, content: text, attachments: [file.sha256] });
  return isRefusal(sent) ? sent : { json: { ...file, ...sent }, text: `Posted ${file.sha256} as ${sent.event_id}` };
}

async function download({ relay }: CommandClient, given: string, path: string): Promise<Outcome<Result | undefined>> {
  const sha256 = parseWith(sha256Field, /[0-9a-f]{64}/i.exec(given)?.[0] ?? given, 'sha256');
  const response = isRefusal(sha256) ? sha256 : await downloadFile(relay, sha256);
  if (isRefusal(response)) return response;
  try {
    await pipeline(response.body ?? [], path === '-' ? process.stdout : createWriteStream(path, { flags: 'wx' }));
    return path === '-' ? undefined : { json: { sha256, path }, text: `Saved ${path}` };
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    if (path !== '-' && syscall !== 'open') await rm(path, { force: true });
    return syscall
      ? fileFault('write', path, code === 'EEXIST' ? 'it exists already' : code)
      : unreachable(relay, error);
  }
}

export function addFileCommands(program: Command): void {
  program
    .command('upload')
    .description('Store a file and print its sha256, or with a channel post it there.')
    .argument('<path>')
    .argument('[channel]', 'name or id')
    .argument('[text...]')
    .action((path: string, channel: string | undefined, words: string[], _options: object, command: Command) =>
      perform(command, (client) => upload(client, path, channel, words.join(' '))),
    );
  program
    .command('download')
    .description('Save an attachment. It never overwrites a file.')
    .argument('<sha256>', 'or its URL')
    .argument('<path>', '"-" for standard output')
    .action((sha256: string, path: string, _options: object, command: Command) =>
      perform(command, (client) => download(client, sha256, path)),
    );
}
