import { dispatchInline } from '../../platform/dispatch.ts';
import type { Env } from '../../platform/env.ts';
import { faultWhile } from '../../platform/log.ts';
import type { Objects } from '../../platform/objects.ts';
import { firstStopOf, publish, type Write } from '../../platform/publish.ts';
import { type Outcome, RELAY_FAULT } from '../../protocol/refusal.ts';
import type { Receipt } from '../../protocol/views.ts';
import { batcher } from '../shared/batcher.ts';

// Keeps a call, and the frame that fans it out, far below the runtime's 32 MiB.
const BATCH_CHARACTERS = 4 * 1024 * 1024;

export interface Pending {
  write: Write;
  size: number;
  acknowledge(receipt: Outcome<Receipt>): void;
}

function* splitBySize(pendings: Pending[]): Generator<Pending[]> {
  let batch: Pending[] = [];
  let size = 0;
  for (const pending of pendings) {
    if (size + pending.size > BATCH_CHARACTERS) {
      yield batch;
      [batch, size] = [[], 0];
    }
    batch.push(pending);
    size += pending.size;
  }
  yield batch;
}

/** Passes verified events on. Those that arrive together and go the same way travel in one call. */
export function publisher(env: Env, objects: Objects): (pending: Pending) => void {
  async function forward(batch: Pending[]): Promise<void> {
    const writes = batch.map(({ write }) => write) as [Write, ...Write[]];
    const { receipts, wakes } = await publish(objects, writes).catch((error: unknown) => {
      const fault = faultWhile('publishing', error, { log: writes[0].log, events: writes.length });
      return { receipts: writes.map(() => fault), wakes: [] };
    });
    for (const [position, { acknowledge }] of batch.entries()) acknowledge(receipts[position] ?? RELAY_FAULT);
    await dispatchInline(env, objects, wakes);
  }

  return batcher((pendings) => {
    for (const sameWay of Map.groupBy(pendings, ({ write }) => firstStopOf(write)).values()) {
      for (const batch of splitBySize(sameWay)) void forward(batch);
    }
  });
}
