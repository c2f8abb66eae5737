import { signal } from '@preact/signals';
import type { FileView } from '../../protocol/views.ts';
import { mine } from '../relay/account.ts';
import { load, save } from '../relay/stored.ts';

export interface Draft {
  text: string;
  files: FileView[];
}

/** Counts the drafts that were changed from outside their composer. */
export const offers = signal(0);

/** `place` is a channel's id, or a thread's. */
export const loadDraft = (place: string): Draft => load(mine(`draft:${place}`)) ?? { text: '', files: [] };

export function saveDraft(place: string, draft: Draft): void {
  save(mine(`draft:${place}`), draft.text || draft.files.length > 0 ? draft : undefined);
}

/** Adds to what is there. */
export function offerDraft(place: string, text: string, files: FileView[] = []): void {
  const old = loadDraft(place);
  saveDraft(place, {
    text: old.text.includes(text) ? old.text : [old.text, text].filter(Boolean).join('\n'),
    files: [...old.files, ...files],
  });
  offers.value++;
}
