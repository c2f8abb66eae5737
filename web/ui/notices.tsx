import { signal } from '@preact/signals';
import type { VNode } from 'preact';

const SHOWN_MS = 6000;

const toast = signal<{ text: string; isError: boolean } | undefined>();
let hiding: ReturnType<typeof setTimeout>;

/** For screen readers alone. */
export const announcement = signal('');

export function notify(text: string, isError = false): void {
  toast.value = { text, isError };
  clearTimeout(hiding);
  hiding = setTimeout(() => {
    toast.value = undefined;
  }, SHOWN_MS);
}

export function Notices(): VNode {
  return (
    <>
      <div class="toasts" role="status">
        {toast.value && <p class={toast.value.isError ? 'toast error' : 'toast'}>{toast.value.text}</p>}
      </div>
      <div class="unseen" aria-live="polite">
        {announcement.value}
      </div>
    </>
  );
}
