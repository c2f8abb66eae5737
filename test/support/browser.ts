import axe from 'axe-core';
import { afterAll, expect, onTestFinished } from 'vitest';
import { launchChromium } from '../../scripts/local/chromium.ts';

export const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true, deviceScaleFactor: 2 };

let launching;

afterAll(async () => (await launching)?.close());

/** A fresh browser. The test fails if a page throws, breaks its content policy or asks another site for anything. */
export async function visit(url, { prepare, ...options } = {}) {
  launching ??= launchChromium();
  const context = await (await launching).newContext({
    viewport: { width: 1280, height: 800 },
    locale: 'en-GB',
    ...options,
  });
  const [faults, elsewhere] = [[], []];
  context.setDefaultTimeout(20_000);
  context.on('weberror', (error) => faults.push(error.error().stack));
  context.on('console', (message) => /Content.Security.Policy/.test(message.text()) && faults.push(message.text()));
  await context.route(
    ({ origin, protocol }) => protocol !== 'blob:' && origin !== new URL(url).origin,
    (route) => elsewhere.push(route.request().url()) && route.abort(),
  );
  await prepare?.(context);
  onTestFinished(async ({ task }) => {
    if (task.result.state === 'fail') console.error(await page.locator('body').innerText());
    await context.close();
    expect([...faults, ...elsewhere]).toEqual([]);
  });
  const page = await context.newPage();
  await page.goto(url);
  const composer = (name = 'Message…') => page.getByRole('textbox', { name });
  return Object.assign(page, {
    elsewhere,
    composer,
    button: (name, within = page) => within.getByRole('button', { name, exact: true }),
    link: (name, within = page) => within.getByRole('link', { name, exact: true }),
    field: (label) => page.getByLabel(label, { exact: true }),
    sees: (text, within = page.getByRole('main')) => within.getByText(text).filter({ visible: true }).first().waitFor(),
    row: (text, within = page) => within.locator('article:not(.pending)').filter({ hasText: text }),
    texts: () => page.getByRole('log').first().locator('article .message-main > .markdown').allInnerTexts(),
    thread: page.getByRole('complementary', { name: 'Thread' }),
    dialog: page.getByRole('dialog'),
    async say(text, name) {
      await composer(name).fill(text);
      await composer(name).press('Enter');
    },
    /** Presses one of a message's own buttons. */
    async tool(text, name) {
      await page.row(text).first().hover();
      await page.button(name, page.row(text).first()).click();
    },
  });
}

export const signedIn = (member, path = '/', options = {}) => visit(`${member.url}${path}#key=${member.nsec}`, options);

/** What axe finds serious or critical. */
export async function violationsOn(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ['violations'] }));
  return violations
    .filter(({ impact }) => impact === 'serious' || impact === 'critical')
    .flatMap(({ id, nodes }) =>
      nodes.map(({ html, failureSummary }) => `${id}: ${html.slice(0, 160)} ${failureSummary}`),
    );
}
