import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useId, useState } from 'preact/hooks';

export interface Choice {
  key: string;
  content: ComponentChildren;
  choose(): unknown;
}

/** Safari reports the Enter that ends a composition after its end, but with this code. */
export const isComposing = (event: KeyboardEvent): boolean => event.isComposing || event.keyCode === 229;

/** A list that is worked from a text box. `onKey` tells whether it has taken the key. */
export function useChoices(name: string, choices: Choice[]) {
  const id = useId();
  const [position, setPosition] = useState(0);
  const at = Math.min(position, choices.length - 1);
  useEffect(() => setPosition(0), [choices[0]?.key, choices.length]);
  useEffect(() => document.getElementById(`${id}-${at}`)?.scrollIntoView({ block: 'nearest' }), [id, at]);
  function onKey(event: KeyboardEvent, choosingKeys = ['Enter']): boolean {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (at < 0 || isComposing(event) || event.shiftKey || !(step || choosingKeys.includes(event.key))) return false;
    event.preventDefault();
    if (step) setPosition((at + step + choices.length) % choices.length);
    else choices[at]?.choose();
    return true;
  }
  const list: VNode | false = at >= 0 && (
    <div class="choices" role="listbox" id={id} aria-label={name}>
      {choices.map(({ key, content, choose }, place) => (
        // biome-ignore lint/a11y/useKeyWithClickEvents: the text box has the focus and takes the keys
        <div
          key={key}
          id={`${id}-${place}`}
          role="option"
          tabIndex={-1}
          aria-selected={place === at}
          onMouseDown={(event) => event.preventDefault()}
          onClick={choose}
        >
          {content}
        </div>
      ))}
    </div>
  );
  const box = at < 0 ? {} : { 'aria-controls': id, 'aria-activedescendant': `${id}-${at}` };
  return { list, onKey, box: { ...box, 'aria-autocomplete': 'list' as const } };
}
