import type { LucideIcon } from 'lucide-preact';
import type { ButtonHTMLAttributes, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { notify } from './notices.tsx';

interface Props extends Omit<ButtonHTMLAttributes<HTMLButtonElement>, 'onClick' | 'icon'> {
  look?: 'primary' | 'danger' | 'quiet';
  icon?: LucideIcon;
  /** The name of a button that shows only its icon. */
  label?: string;
  /** While it is under way the button takes no more clicks, and if it fails the person is told why. */
  onClick(): unknown;
}

export function Button({ look, icon: Icon, label, onClick, children, ...rest }: Props): VNode {
  const [isBusy, setBusy] = useState(false);
  async function act(): Promise<void> {
    if (isBusy) return;
    setBusy(true);
    try {
      await onClick();
    } catch (error) {
      notify((error as Error).message, true);
    }
    setBusy(false);
  }
  const classes = ['button', look ?? (label && 'quiet'), label && 'icon'].filter(Boolean).join(' ');
  return (
    <button
      type="button"
      class={classes}
      aria-label={label}
      title={label}
      aria-busy={isBusy}
      onClick={act}
      {...(rest as object)}
    >
      {Icon && <Icon aria-hidden="true" />}
      {children}
    </button>
  );
}
