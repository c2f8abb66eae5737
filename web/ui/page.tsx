import { signal } from '@preact/signals';
import { Menu } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { address } from '../app/router.ts';
import { needsYouCount } from '../relay/workspace.ts';
import { Button } from './button.tsx';

/** On a narrow screen, where the sidebar takes the page's place. */
export const isMenuOpen = signal(false);

interface HeaderProps {
  title: string;
  lead?: ComponentChildren;
  /** The list that this page belongs to. */
  parent?: [name: string, path: string];
  detail?: string | null;
  actions?: ComponentChildren;
}

export function Header({ title, lead, parent, detail, actions }: HeaderProps): VNode {
  const count = needsYouCount.value;
  useEffect(() => {
    document.title = `${count > 0 ? `(${count}) ` : ''}${title} · Sprout Edge`;
  }, [title, count]);
  const openMenu = (): void => {
    isMenuOpen.value = true;
  };
  return (
    <header class="header">
      <span class={count > 0 ? 'menu-button dotted' : 'menu-button'}>
        <Button label="Open the menu" icon={Menu} onClick={openMenu} />
      </span>
      {parent && (
        <a class="crumb" href={parent[1]}>
          {parent[0]}
        </a>
      )}
      {lead}
      <h1>{title}</h1>
      {detail && <p>{detail}</p>}
      <div class="actions">{actions}</div>
    </header>
  );
}

export function Tabs({ of }: { of: [name: string, path: string][] }): VNode {
  const here = address.value.pathname.replace(/\/t\/.*/, '');
  return (
    <nav class="tabs" aria-label="Sections">
      {of.map(([name, path]) => (
        <a key={path} href={path} aria-current={path === here ? 'page' : undefined}>
          {name}
        </a>
      ))}
    </nav>
  );
}

export function Body({ children }: { children: ComponentChildren }): VNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls
    <div class="scroller" tabIndex={0}>
      <div class="body">{children}</div>
    </div>
  );
}

export function Page({
  children,
  tabs,
  ...header
}: HeaderProps & { tabs?: [string, string][]; children: ComponentChildren }): VNode {
  return (
    <div class="pane">
      <Header {...header} />
      {tabs && <Tabs of={tabs} />}
      <Body>{children}</Body>
    </div>
  );
}

export function Section({
  title,
  actions,
  children,
}: {
  title: string;
  actions?: ComponentChildren;
  children: ComponentChildren;
}): VNode {
  return (
    <section class="section">
      <div class="section-head">
        <h2>{title}</h2>
        {actions}
      </div>
      {children}
    </section>
  );
}
