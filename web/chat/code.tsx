import { signal } from '@preact/signals';
import { Copy } from 'lucide-preact';
import type { ComponentChild, VNode } from 'preact';
import { useEffect, useMemo } from 'preact/hooks';
import { Button } from '../ui/button.tsx';
import { copy } from '../ui/copyable.tsx';

// Some grammars take time out of all proportion to a long text.
const LONGEST_HIGHLIGHTED = 20_000;

const highlighter = signal<typeof import('./highlight.tsx') | undefined>();

/** It is plain until the grammars have arrived. */
export function useHighlighted(text: string, language: string | undefined): ComponentChild {
  const isWanted = Boolean(language) && text.length <= LONGEST_HIGHLIGHTED;
  useEffect(() => {
    if (isWanted)
      import('./highlight.tsx').then(
        (module) => (highlighter.value = module),
        () => {},
      );
  }, [isWanted]);
  const loaded = isWanted ? highlighter.value : undefined;
  return useMemo(() => loaded?.highlight(text, language ?? '') ?? text, [loaded, text, language]);
}

export function Code({ text, language }: { text: string; language?: string }): VNode {
  return (
    <div class="code">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls */}
      <pre tabIndex={0}>
        <code>{useHighlighted(text, language)}</code>
      </pre>
      <Button label="Copy the code" icon={Copy} onClick={() => copy(text)} />
    </div>
  );
}
