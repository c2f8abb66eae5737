import { signal } from '@preact/signals';

/** A new object for each visit, also to the same address. */
export const address = signal(new URL(location.pathname + location.search, location.origin));

export function go(path: string, how: 'pushState' | 'replaceState' = 'pushState'): void {
  history[how](null, '', path);
  address.value = new URL(location.href);
}

export const queryOf = (name: string): string | undefined => address.value.searchParams.get(name) ?? undefined;

addEventListener('popstate', () => {
  address.value = new URL(location.href);
});

addEventListener('click', (event) => {
  const link = (event.target as Element).closest?.('a');
  const isPlain = !(event.metaKey || event.ctrlKey || event.shiftKey || event.altKey || event.defaultPrevented);
  if (!isPlain || link?.origin !== location.origin || link.target || link.download || link.hash) return;
  event.preventDefault();
  go(link.pathname + link.search);
});

// From a notification.
navigator.serviceWorker?.addEventListener('message', ({ data }) => go(data.path));

export const isLoopback = /^(localhost|127\.|\[::1\])/.test(location.hostname);
