import { Copy } from 'lucide-preact';
import type { VNode } from 'preact';
import { Button } from './button.tsx';
import { notify } from './notices.tsx';

export async function copy(text: string): Promise<void> {
  await navigator.clipboard.writeText(text);
  notify('Copied');
}

export function Copyable({ name, text }: { name: string; text: string }): VNode {
  return (
    <div class="copyable">
      <code>{text}</code>
      <Button label={`Copy ${name}`} icon={Copy} onClick={() => copy(text)} />
    </div>
  );
}
