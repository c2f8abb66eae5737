import { type Refusal, refuse } from './refusal.ts';

const NEWER = 'was written by a newer version of Sprout Edge';

export function newerFormat(store: string, found: number, known: number): Refusal {
  const message = `${store} ${NEWER}: its format is ${found}, and this version knows up to ${known}`;
  return refuse('conflict', message, 'Upgrade Sprout Edge');
}

/** A store refuses as it opens, where it can only throw, and only an error's message crosses RPC. */
export function newerFormatBehind({ message }: Error): Refusal | undefined {
  return message.includes(NEWER) ? refuse('unavailable', message, 'Its operator has to upgrade the relay') : undefined;
}
