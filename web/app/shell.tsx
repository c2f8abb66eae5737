import { useSignalEffect } from '@preact/signals';
import { WifiOff } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { sendPending } from '../chat/outbox.ts';
import { myKey, remember } from '../relay/account.ts';
import { followWorkspace, isConnected } from '../relay/live.ts';
import { dropOthersSubscription } from '../relay/push.ts';
import { needsYouCount, self } from '../relay/workspace.ts';
import { isMenuOpen } from '../ui/page.tsx';
import { address } from './router.ts';
import { Routes } from './routes.tsx';
import { Sidebar } from './sidebar.tsx';
import { openSwitcher } from './switcher.tsx';

function onKey(event: KeyboardEvent): void {
  if (event.key?.toLowerCase() !== 'k' || !(event.metaKey || event.ctrlKey)) return;
  event.preventDefault();
  openSwitcher();
}

export function Shell(): VNode {
  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    const stop = new AbortController();
    void followWorkspace(stop.signal);
    void dropOthersSubscription();
    void sendPending();
    addEventListener('keydown', onKey, { signal: stop.signal });
    // A stored key may be the only copy, so the browser is asked not to evict it.
    void navigator.storage?.persist?.();
    return () => stop.abort();
  }, []);
  useEffect(() => {
    isMenuOpen.value = false;
  }, [address.value]);
  useSignalEffect(() => void navigator.setAppBadge?.(needsYouCount.value).catch(() => {}));
  useSignalEffect(() => self.value.data && remember({ pubkey: myKey, name: self.value.data.name }));
  return (
    <div class={isMenuOpen.value ? 'shell menu-open' : 'shell'}>
      <button type="button" class="skip button" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <Sidebar />
      <main ref={main} tabIndex={-1}>
        <div role="status">
          {!isConnected.value && (
            <p class="banner held">
              <WifiOff aria-hidden="true" /> Connection lost. Reconnecting… What you send is kept until then.
            </p>
          )}
        </div>
        <div class="panes">
          <Routes />
        </div>
      </main>
    </div>
  );
}
