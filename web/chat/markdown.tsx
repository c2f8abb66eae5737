import MarkdownIt, { type Token } from 'markdown-it';
import { type ComponentChild, h, type VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { MENTION } from '../../protocol/identity.ts';
import { myKey } from '../relay/account.ts';
import { memberByHandle } from '../relay/workspace.ts';
import { Code } from './code.tsx';

// Tokens become elements, and never HTML, so no text can be taken for markup.

const parser = new MarkdownIt({ html: false, linkify: true, breaks: true });
parser.linkify.set({ fuzzyLink: false });
parser.validateLink = (url) => /^(https?:|mailto:)/i.test(url);

function Mention({ text }: { text: string }): ComponentChild {
  const member = memberByHandle.value.get(text.slice(1).toLowerCase());
  return member ? <span class={member.pubkey === myKey ? 'mention of-me' : 'mention'}>{text}</span> : text;
}

function withMentions(text: string): ComponentChild[] {
  return text.split(MENTION).map((part, place) => {
    if (place % 2 === 0) return part;
    const handle = part.replace(/[._-]+$/, '');
    return [h(Mention, { text: `@${handle}` }), part.slice(handle.length)];
  });
}

/** Loading it would tell its site who is reading. */
function RemoteImage({ url, text }: { url: string; text: string }): VNode {
  const [isWanted, setWanted] = useState(false);
  const { host, protocol } = URL.parse(url) ?? {};
  if (protocol !== 'https:')
    return (
      <a href={url} target="_blank" rel="noreferrer">
        {text || url}
      </a>
    );
  return isWanted ? (
    <img class="picture" src={url} alt={text} />
  ) : (
    <button type="button" class="button" onClick={() => setWanted(true)}>
      Load image from {host}
    </button>
  );
}

function leafOf(token: Token): ComponentChild {
  const { type, content } = token;
  if (type === 'inline') return treeOf(token.children ?? []);
  if (type === 'code_inline') return <code>{content}</code>;
  if (type === 'fence' || type === 'code_block')
    return <Code text={content.replace(/\n$/, '')} language={token.info.trim().split(/\s/)[0]} />;
  if (type === 'image') return <RemoteImage url={String(token.attrGet('src'))} text={content} />;
  return token.tag ? h(token.tag, null) : withMentions(content);
}

function branchOf(opening: Token, children: ComponentChild[]): ComponentChild {
  const { tag } = opening;
  if (opening.hidden) return children;
  if (tag === 'ol') return <ol start={Number(opening.attrGet('start') ?? 1)}>{children}</ol>;
  // A message's headings are no part of the page's outline.
  if (/^h\d$/.test(tag)) return <p class={`heading ${tag}`}>{children}</p>;
  if (tag === 'table') return h('div', { class: 'table', tabIndex: 0 }, <table>{children}</table>);
  if (tag !== 'a') return h(tag, { 'data-align': opening.attrGet('style') }, children);
  const href = String(opening.attrGet('href'));
  const isOurs = URL.parse(href)?.origin === location.origin && !href.includes('#');
  return (
    <a href={href} target={isOurs ? undefined : '_blank'} rel="noreferrer">
      {children}
    </a>
  );
}

function treeOf(tokens: Token[]): ComponentChild[] {
  const open: [Token | undefined, ComponentChild[]][] = [[undefined, []]];
  for (const token of tokens) {
    if (token.nesting === 1) open.push([token, []]);
    else {
      const node = token.nesting === 0 ? leafOf(token) : branchOf(...(open.pop() as [Token, ComponentChild[]]));
      open.at(-1)?.[1].push(node);
    }
  }
  return open[0]?.[1] ?? [];
}

const DEEPEST = 24;
const MOST_TOKENS = 20_000;

const countOf = (text: string, pattern: RegExp): number => text.match(pattern)?.length ?? 0;

/** A few bytes can ask for thousands of elements, or nest them until the stack overflows, for all who open the channel. */
function tameTokensOf(text: string): Token[] | undefined {
  // Short rows are padded to the width of their table.
  const widest = Math.max(0, ...(text.match(/^[ \t>|:-]{3,}$/gm) ?? []).map((rule) => countOf(rule, /-+/g)));
  if (widest * countOf(text, /\n/g) > MOST_TOKENS) return undefined;
  const tokens = parser.parse(text, {});
  const all = tokens.flatMap((token) => token.children ?? token);
  let depth = 0;
  const isTooDeep = all.some(({ nesting }) => {
    depth += nesting;
    return depth > DEEPEST;
  });
  return isTooDeep || all.length > MOST_TOKENS ? undefined : tokens;
}

export function Markdown({ text }: { text: string }): VNode {
  const tree = useMemo(() => {
    const tokens = tameTokensOf(text);
    return tokens ? treeOf(tokens) : <p class="verbatim">{text}</p>;
  }, [text]);
  return (
    <div class="markdown" dir="auto">
      {tree}
    </div>
  );
}
