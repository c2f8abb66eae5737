import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { beforeAll, expect, test } from 'vitest';
import { DIST } from '../../scripts/local/paths.ts';
import { PHONE, signedIn, violationsOn, visit } from '../support/browser.ts';
import { livedIn } from '../support/lived-in.ts';
import { startRelay } from '../support/relay.ts';

let owner, workspace;

beforeAll(async () => {
  ({ owner } = await startRelay());
  workspace = await livedIn(owner);
});

const DIALOGS = {
  switcher: ['channel', 'Search or jump'],
  'new-channel': ['channels', 'Create'],
  'add-members': ['details', 'Add members'],
  'new-trigger': ['triggers', 'New trigger'],
  'new-token': ['tokens', 'New token'],
  phone: ['settings', 'Add a phone'],
};

const looks = ['light', 'dark'].flatMap((colorScheme) => ['wide', 'narrow'].map((width) => [colorScheme, width]));

test.each(looks)(
  'every page, %s and %s, fits its screen and has no serious violation',
  { timeout: 240_000 },
  async (colorScheme, width) => {
    const options = { colorScheme, reducedMotion: 'reduce', ...(width === 'narrow' && PHONE) };
    const faults = [];
    async function inspect(page, name) {
      await page.locator('h1:visible, h2:visible').first().waitFor();
      await expect.poll(() => page.locator('.waiting, .absent').count()).toBe(0);
      if (process.env.SCREENSHOTS)
        await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${width}-${colorScheme}.png`) });
      const wider = await page.evaluate(() =>
        [...document.querySelectorAll('html, .scroller, .messages, .header, dialog')]
          .filter((each) => each.scrollWidth > each.clientWidth)
          .map((each) => `too wide: ${each.className}`),
      );
      faults.push(...[...wider, ...(await violationsOn(page))].map((fault) => `${name}: ${fault}`));
    }
    await inspect(await visit(owner.url, options), 'sign-in');
    await inspect(await visit(`${owner.url}/#invite=any`, options), 'join');
    const page = await signedIn(owner, workspace.paths.channel, options);
    await page.sees('why does checkout');
    const { run_id } = await workspace.askForSummary();
    await page.sees('against 12 last week');
    await page.getByRole('button', { name: 'Step 3 of 3' }).click();
    await page.sees('Open the run');
    await inspect(page, 'working');
    await page.composer().pressSequentially('@');
    await inspect(page, 'mention');
    await page.composer().clear();
    await owner.call('cancel_run', { run_id });
    await owner.call('delete_message', { event_id: (await owner.call('get_run', { run_id })).ask_event_id });
    for (const [name, path] of Object.entries({ ...workspace.paths, audit: '/people/audit' })) {
      await page.goto(owner.url + path);
      await inspect(page, name);
    }
    for (const [name, [place, button]] of Object.entries(DIALOGS)) {
      await page.goto(owner.url + workspace.paths[place]);
      if (name === 'switcher' && width === 'narrow') {
        await page.button('Open the menu').click();
        await inspect(page, 'menu');
      }
      await page.getByRole('button', { name: button }).click();
      await inspect(page, name);
    }
    expect(faults).toEqual([]);
  },
);

test('the first screen needs under 200 KB of gzipped script', async () => {
  const scripts = [];
  const prepare = (context) =>
    context.on('request', (request) => request.resourceType() === 'script' && scripts.push(request.url()));
  await (await signedIn(owner, workspace.paths.dm, { prepare })).sees('Have you a minute');
  const files = readdirSync(join(DIST, 'web/assets')).filter((file) => scripts.some((url) => url.endsWith(file)));
  const bytes = files.reduce((sum, file) => sum + gzipSync(readFileSync(join(DIST, 'web/assets', file))).length, 0);
  expect([files.length, bytes < 200_000]).toEqual([scripts.length, true]);
  expect(scripts).not.toEqual([]);
});

test('every address of the page has a strict content policy, and it can be installed', async () => {
  for (const path of ['/', '/runs', '/index.html']) {
    const policy = (await fetch(owner.url + path, { headers: { Accept: 'text/html' } })).headers.get(
      'Content-Security-Policy',
    );
    expect([policy, /unsafe|\*/.test(policy)]).toEqual([
      expect.stringContaining("default-src 'none'; script-src 'self';"),
      false,
    ]);
  }
  const page = await signedIn(owner);
  const devtools = await page.context().newCDPSession(page);
  const { installabilityErrors } = await devtools.send('Page.getInstallabilityErrors');
  // No page can be installed from a private window, which is what a test has.
  expect(installabilityErrors.map(({ errorId }) => errorId).filter((id) => id !== 'in-incognito')).toEqual([]);
  expect((await devtools.send('Page.getAppManifest')).manifest).toMatchObject({ name: 'Sprout Edge' });
});
