import { Readability } from '@mozilla/readability';
import { parseHTML } from 'linkedom';
import TurndownService from 'turndown';

const turndown = new TurndownService({ headingStyle: 'atx', codeBlockStyle: 'fenced', bulletListMarker: '-' }).remove([
  'script',
  'style',
  'noscript',
]);

function documentOf(html: string, url: string) {
  // The parser adds nothing that a page leaves out, as a browser would.
  const body = /<body[\s>]/i.test(html) ? html : `<body>${html}</body>`;
  const { document } = parseHTML(/<html[\s>]/i.test(body) ? body : `<html>${body}</html>`);
  for (const [selector, name] of [
    ['a[href]', 'href'],
    ['img[src]', 'src'],
  ] as const)
    for (const element of document.querySelectorAll(selector)) {
      const target = URL.parse(element.getAttribute(name) ?? '', url);
      if (target && /^https?:$/.test(target.protocol)) element.setAttribute(name, target.href);
      else element.removeAttribute(name);
    }
  return document;
}

export const markdownOf = (html: string, url: string): string => turndown.turndown(documentOf(html, url).body);

/** The page's main text. */
export function readableMarkdownOf(html: string, url: string): string {
  const document = documentOf(html, url);
  const title = document.querySelector('title')?.textContent?.trim();
  const content = new Readability(document).parse()?.content;
  return content ? `${title ? `# ${title}\n\n` : ''}${markdownOf(content, url)}` : '';
}
