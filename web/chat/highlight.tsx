import { common, createLowlight } from 'lowlight';
import { type ComponentChild, h } from 'preact';

const lowlight = createLowlight(common);

type Node = ReturnType<typeof lowlight.highlight>['children'][number];

function elementOf(node: Node): ComponentChild {
  if (node.type !== 'element') return node.type === 'text' && node.value;
  return h('span', { class: [node.properties.className].flat().join(' ') }, node.children.map(elementOf));
}

export const highlight = (text: string, language: string): ComponentChild =>
  lowlight.registered(language) ? lowlight.highlight(language, text).children.map(elementOf) : text;
