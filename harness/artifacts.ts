import { openAsBlob } from 'node:fs';
import { realpath, stat } from 'node:fs/promises';
import { basename, resolve, sep } from 'node:path';
import { uploadFile } from '../client/files.ts';
import type { Relay } from '../client/relay.ts';
import { hashOfArtifact } from '../operations/tasks.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isRefusal, type Outcome, quoted, refuse } from '../protocol/refusal.ts';

/** Sprout's tools need no permission, so they must not be a way to read the rest of the machine. */
async function locate(cwd: string, path: string): Promise<Outcome<string>> {
  const [folder, real] = await Promise.all([realpath(cwd), realpath(resolve(cwd, path)).catch(() => '')]);
  if (real.startsWith(folder.endsWith(sep) ? folder : folder + sep) && (await stat(real)).isFile()) return real;
  const hint = `The task is still open. Put the file in ${cwd}, and call complete_task again`;
  return refuse('invalid_input', `the artifact ${quoted(path)} is not a file inside your working folder`, hint);
}

async function upload(relay: Relay, path: string, signal: AbortSignal): Promise<Outcome<string>> {
  const file = await uploadFile(relay, await openAsBlob(path), basename(path), { signal });
  return isRefusal(file) ? file : file.sha256;
}

/** The input of `complete_task` with its paths uploaded. Anything malformed is left for the parser to refuse. */
export async function withArtifactsUploaded(
  relay: Relay,
  cwd: string,
  input: Record<string, unknown>,
  signal: AbortSignal,
): Promise<Outcome<{ input: Record<string, unknown> }>> {
  const { artifacts } = input;
  if (!Array.isArray(artifacts) || artifacts.length > LIMITS.filesPerMessage) return { input };
  const isPath = (artifact: unknown): artifact is string => typeof artifact === 'string' && !hashOfArtifact(artifact);
  const paths = await Promise.all(artifacts.filter(isPath).map((path) => locate(cwd, path)));
  const hashes = paths.some(isRefusal)
    ? paths
    : await Promise.all(paths.map((path) => upload(relay, path as string, signal)));
  return (
    hashes.find(isRefusal) ?? {
      input: { ...input, artifacts: [...artifacts.filter((each) => !isPath(each)), ...hashes] },
    }
  );
}
