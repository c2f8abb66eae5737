import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { pause } from '../../protocol/patience.ts';
import { isPassing, isRefusal, refusalText } from '../../protocol/refusal.ts';
import { useHighlighted } from '../chat/code.tsx';
import { attempt } from '../relay/calls.ts';
import { load, save } from '../relay/stored.ts';

const SETTLE_MS = 300;

type Verdict = { line: number; text: string } | 'sound' | undefined;

async function check(yaml_definition: string): Promise<Verdict> {
  const outcome = await attempt('check_workflow', { yaml_definition });
  if (!isRefusal(outcome)) return 'sound';
  const [, line = '1', text = ''] = /^(?:line (\d+) of the workflow: )?(.*)/s.exec(refusalText(outcome)) ?? [];
  return isPassing(outcome) ? undefined : { line: Number(line), text };
}

/** A text area over a coloured copy of its text. In a form it is the field `yaml`. Changes are kept under the name `draft`. */
export function YamlEditor({ initial, draft }: { initial: string; draft: string }): VNode {
  const [text, setText] = useState(() => load<string>(draft) ?? initial);
  useEffect(() => save(draft, text === initial ? undefined : text), [text, initial]);
  const [verdict, setVerdict] = useState<Verdict>();
  useEffect(() => {
    const outdated = new AbortController();
    const { signal } = outdated;
    void pause(SETTLE_MS, signal)
      .then(() => (signal.aborted ? undefined : check(text)))
      .then((found) => signal.aborted || setVerdict(found));
    return () => outdated.abort();
  }, [text]);
  const mistake = verdict === 'sound' ? undefined : verdict;
  const lines = text.split('\n').map((line, place) => ({ line, number: place + 1 }));
  return (
    <>
      <div class="editor">
        <div class="editor-lines" aria-hidden="true">
          {lines.map(({ line, number }) => (
            <div key={number} data-line={number} class={number === mistake?.line ? 'mistaken' : ''}>
              <span>{line}</span>
            </div>
          ))}
        </div>
        <pre aria-hidden="true">{useHighlighted(`${text}\n`, 'yaml')}</pre>
        <textarea
          name="yaml"
          aria-label="Definition"
          aria-describedby="verdict"
          aria-invalid={mistake !== undefined}
          spellcheck={false}
          autocapitalize="off"
          value={text}
          onInput={({ currentTarget }) => setText(currentTarget.value)}
        />
      </div>
      <p id="verdict" role="status" class={mistake ? 'problem' : 'faint'}>
        {mistake ? `Line ${mistake.line}: ${mistake.text}` : verdict ? 'No mistakes found.' : 'Checking…'}
      </p>
    </>
  );
}
