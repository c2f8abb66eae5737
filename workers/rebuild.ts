import type { Env } from '../platform/env.ts';
import type { Objects } from '../platform/objects.ts';
import { queueRebuild, type RebuildStep } from '../platform/rebuild.ts';
import { settingsOf } from '../platform/settings.ts';
import { WORKSPACE_LOG } from '../protocol/link.ts';

const CHANNELS_PER_STEP = 20;

/** One log at a time, so that the rest of the workspace is served meanwhile. The first step is the workspace's own. */
export async function rebuildSome(
  env: Env,
  objects: Objects,
  { rebuildId, after, formerParts }: RebuildStep,
): Promise<void> {
  if (formerParts && formerParts !== settingsOf(env).indexes)
    await objects.index((index) => index.erase(), formerParts);
  const logs =
    after === undefined
      ? [WORKSPACE_LOG]
      : await objects.workspace((workspace) => workspace.channelsAfter(after, CHANNELS_PER_STEP));
  for (const name of logs) {
    await objects.log(name, (log) => log.rebuild(rebuildId));
    await objects.log(name, (log) => log.awaitIndexed());
  }
  if (logs.length > 0) await queueRebuild(env, { rebuildId, after: after === undefined ? '' : logs.at(-1) });
}
