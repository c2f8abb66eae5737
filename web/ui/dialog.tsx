import { signal } from '@preact/signals';
import { X } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { Button } from './button.tsx';
import { Form } from './form.tsx';

interface Shown {
  key: number;
  title: string;
  content: ComponentChildren;
}

const shown = signal<Shown | undefined>();
let opened = 0;

export function openDialog(title: string, content: ComponentChildren): void {
  shown.value = { key: opened++, title, content };
}

export function closeDialog(): void {
  // By the element, so that the focus goes back to where it was.
  document.querySelector('dialog')?.close();
  shown.value = undefined;
}

/** For what cannot be undone. */
export function confirmFirst(title: string, text: string, submit: string, act: () => Promise<unknown>): void {
  const cancel = <Button onClick={closeDialog}>Cancel</Button>;
  openDialog(
    title,
    <Form submit={submit} isDangerous onSubmit={() => act().then(closeDialog)} beside={cancel}>
      <p>{text}</p>
    </Form>,
  );
}

function Dialog({ dialog: { key, title, content } }: { dialog: Shown }): VNode {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    element.current?.showModal();
    element.current?.querySelector<HTMLInputElement>('input:focus')?.select();
  }, []);
  function onClose(): void {
    if (shown.value?.key === key) shown.value = undefined;
  }
  return (
    <dialog ref={element} aria-labelledby="dialog-title" onClose={onClose} {...{ closedby: 'any' }}>
      <h2 id="dialog-title">{title}</h2>
      {content}
      <Button label="Close" icon={X} onClick={closeDialog} />
    </dialog>
  );
}

export const Dialogs = (): VNode | undefined => shown.value && <Dialog key={shown.value.key} dialog={shown.value} />;
