import { accessSync, constants } from 'node:fs';
import { dirname } from 'node:path';
import type { Command } from 'commander';
import { parseRelayUrl } from '../../client/relay.ts';
import { parseSecretKey } from '../../protocol/keys.ts';
import { isRefusal, quoted, type Refusal, refuse } from '../../protocol/refusal.ts';
import { type Result, report, stateDirOf } from '../action.ts';
import { findRelay } from '../find-relay.ts';
import { checkUnusedState, importPendingIn } from '../host/state.ts';
import { isSameRelay } from '../logins.ts';
import { readOwnerFile } from '../owner-file.ts';
import { readSecret } from '../read-secret.ts';
import { checkArchive } from './check.ts';
import type { ImportOptions } from './commands.ts';
import { exportWorkspace, type OwnersRelay } from './export.ts';
import { Refused, unlessRefused } from './failure.ts';
import { checkLocked, importIntoDeployment, importIntoFolder } from './targets.ts';
import { checkUnused } from './writer.ts';

const SHORTEST_PASSPHRASE = 12;

const invalid = (message: string, hint: string): Refused => new Refused(refuse('invalid_input', message, hint));

function refusalFor(error: unknown): Refusal {
  if (error instanceof Refused) return error.refusal;
  const { code, path, syscall, message } = error as NodeJS.ErrnoException;
  if (syscall)
    return refuse('invalid_input', `cannot ${syscall} ${quoted(path ?? 'a file')} (${code})`, 'Check the path');
  return refuse('conflict', message.replace(/\.$/, ''), 'Nothing was overwritten');
}

const run = async (command: Command, work: () => Promise<Result>): Promise<void> =>
  report(command, await work().catch(refusalFor));

/** The local owner's file has their key beside the token that other commands use. */
function findOwnersRelay(stateDir: string): OwnersRelay {
  const { url, credential } = unlessRefused(findRelay(stateDir));
  if ('key' in credential) return { url, credential };
  const local = readOwnerFile(stateDir);
  const isLocalOwner =
    local &&
    !isRefusal(local) &&
    'token' in credential &&
    credential.token === local.token &&
    isSameRelay(url, local.url);
  const key = isLocalOwner && parseSecretKey(local.nsec);
  if (key) return { url, credential: { key } };
  throw new Refused(
    refuse('forbidden', 'a token cannot export a workspace', "Set SPROUT_PRIVATE_KEY to the owner's key"),
  );
}

async function choosePassphrase(): Promise<string> {
  const passphrase = await readSecret('Passphrase for the archive: ');
  if (passphrase.length < SHORTEST_PASSPHRASE)
    throw invalid(`the passphrase has fewer than ${SHORTEST_PASSPHRASE} characters`, 'Use five random words');
  if (process.stdin.isTTY && (await readSecret('The same again: ')) !== passphrase)
    throw invalid('the two passphrases differ', 'Try again');
  return passphrase;
}

export function runExport(command: Command, path: string): Promise<void> {
  return run(command, async () => {
    const relay = findOwnersRelay(stateDirOf(command));
    unlessRefused(checkUnused(path));
    accessSync(dirname(path), constants.W_OK);
    const passphrase = await choosePassphrase();
    const stopping = new AbortController();
    const stopped = new Refused(refuse('unavailable', 'the export was interrupted', 'Export again'));
    for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stopping.abort(stopped));
    const { tally, takenAt, heldMs } = await exportWorkspace(relay, path, passphrase, stopping.signal);
    return {
      json: { path, ...tally.toJSON(), taken_at: takenAt, held_ms: heldMs },
      text: `Exported ${tally} to ${path}. Without its passphrase it cannot be opened.`,
    };
  });
}

export function runImport(command: Command, path: string, { to, env }: ImportOptions): Promise<void> {
  return run(command, async () => {
    const stateDir = stateDirOf(command);
    const url = to === undefined ? undefined : parseRelayUrl(to);
    if (to !== undefined && !url) throw invalid(`${quoted(to)} is not a relay's address`, 'Give its https URL');
    accessSync(path, constants.R_OK);
    if (url) await checkLocked(url);
    else if (!importPendingIn(stateDir)) checkUnusedState(stateDir);
    const passphrase = await readSecret("The archive's passphrase: ");
    const source = { path, passphrase, ...(await checkArchive(path, passphrase)) };
    await (url ? importIntoDeployment(url, env, source) : importIntoFolder(stateDir, source));
    const next = url ? 'Its members sign in there as before.' : `Start it with "sprout serve --state ${stateDir}".`;
    return {
      json: { ...(url ? { url } : { state: stateDir }), ...source.tally.toJSON(), taken_at: source.header.taken_at },
      text: `Imported ${source.tally} into ${url ?? stateDir}. ${next}`,
    };
  });
}
