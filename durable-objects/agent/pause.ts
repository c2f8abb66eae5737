import type { Standing } from '../../core/statuses.ts';
import type { TurnReport } from '../../protocol/harness.ts';
import { hostedStateOf } from './hosting.ts';
import { type Parts, secondsFromNow } from './parts.ts';
import { isOnline } from './presence.ts';

const PAUSE_KEY = 'pause';
const UNKNOWN_PAUSE_SECONDS = 900;

type Pause = NonNullable<Standing['pause']> & { instance: string | undefined };

/** A provider's quota is spent for all of the agent's runs, so none is offered until it is back. */
export function beginPause({ kv, harnesses }: Parts, { seconds = UNKNOWN_PAUSE_SECONDS, reason }: TurnReport): void {
  kv.put(PAUSE_KEY, { until: secondsFromNow(seconds), reason, instance: harnesses.workerInstance } satisfies Pause);
}

/** Another harness may well have another provider, so a pause holds only for the one that reported it. */
export function standingOf(parts: Parts): Standing {
  const { kv, harnesses } = parts;
  const pause = kv.get<Pause>(PAUSE_KEY);
  const hosted = hostedStateOf(parts);
  if (hosted === 'paused') return { isOnline: false, isPausedByOwner: true };
  const isPaused =
    pause && (hosted || harnesses.worker) && pause.until > Date.now() && pause.instance === harnesses.workerInstance;
  return isPaused ? { isOnline: true, pause } : { isOnline: isOnline(parts) };
}

export function liftPause({ kv }: Parts): void {
  kv.delete(PAUSE_KEY);
}
