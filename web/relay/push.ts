import { base64urlnopad } from '@scure/base';
import type { PushTarget } from '../../protocol/notifications.ts';
import { myKey } from './account.ts';
import { call } from './calls.ts';
import { load, save } from './stored.ts';

const SUBSCRIBER = 'push-subscriber';

export const canPush = 'PushManager' in window && 'serviceWorker' in navigator;

export async function currentSubscription(): Promise<PushSubscription | null> {
  const registration = canPush ? await navigator.serviceWorker.getRegistration() : undefined;
  return (await registration?.pushManager.getSubscription()) ?? null;
}

/** A browser has one subscription, which must not go on showing another account's messages. */
export async function dropOthersSubscription(): Promise<void> {
  if (load(SUBSCRIBER) !== myKey) await (await currentSubscription())?.unsubscribe();
}

export async function startPush(): Promise<void> {
  if ((await Notification.requestPermission()) !== 'granted')
    throw new Error("This browser blocks notifications from here. Allow them in the site's settings.");
  await navigator.serviceWorker.register('/service-worker.js');
  const [{ pushManager }, { push_key }] = await Promise.all([
    navigator.serviceWorker.ready,
    call('get_notifications', {}),
  ]);
  const applicationServerKey = Uint8Array.from(base64urlnopad.decode(push_key));
  save(SUBSCRIBER, myKey);
  const subscription = await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey });
  const { endpoint, keys } = subscription.toJSON() as PushTarget;
  await call('subscribe_push', { endpoint, keys, contact: `https://${location.host}` }).catch(
    async (error: unknown) => {
      await subscription.unsubscribe();
      throw error;
    },
  );
}

export async function stopPush(): Promise<void> {
  const subscription = await currentSubscription();
  if (!subscription) return;
  await subscription.unsubscribe();
  await call('unsubscribe_push', { endpoint: subscription.endpoint });
}
