import { rmSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import type { Page } from 'playwright-core';
import { SproutClient } from '../client/client.ts';
import { type KeyPair, parseSecretKey } from '../protocol/keys.ts';
import { draftMessage } from '../protocol/message-events.ts';
import { launchChromium } from '../scripts/local/chromium.ts';
import { type LocalRelay, orThrow, startLocalRelay } from '../scripts/local/relay.ts';
import { type Benchmark, quantile } from './support/benchmark.ts';
import { Chatter } from './support/chatter.ts';
import { openWriter } from './support/writer.ts';

const SIZES = { small: 50, large: 50_000 };
const BURST = 250;
const WARM_UP_ROUNDS = 5;
const ROUNDS = 31;
const PAGES_SCROLLED = 100;
const MOST_SCRIPT_BYTES = 200_000;
const HIGHEST_RATIO = 1.25;

/** Both channels end with the same messages, so that there is as much to draw. */
async function fill({ url, owner }: LocalRelay): Promise<void> {
  const client = new SproutClient({ url, credential: { token: owner.token } });
  const writer = await openWriter(url, parseSecretKey(owner.nsec) as KeyPair);
  for (const [name, size] of Object.entries(SIZES)) {
    const { id: channelId } = orThrow(await client.call('create_channel', { name }));
    const say = (chatter: Chatter, length: number): Promise<unknown> =>
      Promise.all(
        Array.from({ length }, () => writer.publish(draftMessage({ channelId, content: chatter.sentence() }))),
      );
    const chatter = new Chatter();
    for (let left = size - SIZES.small; left > 0; left -= BURST) await say(chatter, Math.min(left, BURST));
    await say(new Chatter(), SIZES.small);
  }
  writer.close();
}

/** The milliseconds from doing something in the page until its list begins with another message, and is laid out. */
const timeInPage = (page: Page, action: string): Promise<number> =>
  page.evaluate(`new Promise((resolve) => {
    const first = () => document.querySelector('[data-seq]');
    const [old, start] = [first(), performance.now()];
    new MutationObserver((_, observer) => {
      if (!first()?.offsetHeight || first() === old) return;
      observer.disconnect();
      resolve(performance.now() - start);
    }).observe(document.body, { childList: true, subtree: true });
    ${action};
  })`);

async function measure(page: Page, link: string): Promise<boolean> {
  const scripts: Promise<number>[] = [];
  page.on('response', (response) => {
    if (response.request().resourceType() === 'script')
      scripts.push(response.body().then((body) => gzipSync(body).length));
  });
  await page.goto(link);
  await page.locator('[data-seq]').first().waitFor();
  const bytes = (await Promise.all(scripts)).reduce((sum, size) => sum + size, 0);
  console.log(`The first screen: ${(bytes / 1000).toFixed(0)} KB of gzipped script`);

  const times = { small: [] as number[], large: [] as number[] };
  for (let round = -WARM_UP_ROUNDS; round < ROUNDS; round++)
    for (const name of ['small', 'large'] as const) {
      const time = await timeInPage(page, `[...document.links].find((link) => link.text === '${name}').click()`);
      if (round >= 0) times[name].push(time);
      await page.waitForTimeout(100);
    }
  const [small, large] = [quantile(times.small, 0.5), quantile(times.large, 0.5)];
  console.log(
    `Opening ${SIZES.small} messages: ${small.toFixed(1)} ms. ${SIZES.large}: ${large.toFixed(1)} ms. Ratio ${(large / small).toFixed(2)}`,
  );

  const devtools = await page.context().newCDPSession(page);
  async function sizeAfter(pages: number): Promise<number> {
    const each: number[] = [];
    while (each.length < pages) each.push(await timeInPage(page, "document.querySelector('[role=log]').scrollTop = 0"));
    await devtools.send('HeapProfiler.collectGarbage');
    const [{ nodes }, { usedSize }] = await Promise.all([
      devtools.send('Memory.getDOMCounters'),
      devtools.send('Runtime.getHeapUsage'),
    ]);
    console.log(
      `After ${pages} more pages back: ${nodes} nodes, ${(usedSize / 1e6).toFixed(1)} MB of heap, ${quantile(each, 0.5).toFixed(1)} ms a page`,
    );
    return nodes;
  }
  const growth = await sizeAfter(5).then(async (early) => (await sizeAfter(PAGES_SCROLLED)) / early);
  return bytes < MOST_SCRIPT_BYTES && large / small <= HIGHEST_RATIO && growth <= HIGHEST_RATIO;
}

/** The web client's weight, and whether a long channel costs it more than a short one. */
export const run: Benchmark = async (folder) => {
  rmSync(folder, { recursive: true, force: true });
  const [relay, browser] = await Promise.all([startLocalRelay(0, folder), launchChromium()]);
  try {
    await fill(relay);
    return await measure(await browser.newPage(), relay.owner.sign_in_url);
  } finally {
    await Promise.all([browser.close(), relay.stop()]);
  }
};
