import { common, createLowlight } from 'lowlight';
import { type ComponentChild, h } from 'preact';

const DEEPEST = 16;

const lowlight = createLowlight(common);

type Node = ReturnType<typeof lowlight.highlight>['children'][number];

function elementOf(node: Node, depth: number): ComponentChild {
  if (node.type !== 'element') return node.type === 'text' && node.value;
  if (depth > DEEPEST) throw new RangeError('it is nested too deeply');
  const children = node.children.map((child) => elementOf(child, depth + 1));
  return h('span', { class: [node.properties.className].flat().join(' ') }, children);
}

/** Plain in a language that is unknown, and where a grammar loses its way. */
export function highlight(text: string, language: string): ComponentChild {
  try {
    return lowlight.highlight(language, text).children.map((node) => elementOf(node, 0));
  } catch {
    return text;
  }
}
