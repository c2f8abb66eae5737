import { CircleAlert, type LucideIcon } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import type { Loading, Pages } from '../relay/queries.ts';
import { Button } from './button.tsx';

export function Empty({
  icon: Icon,
  title,
  children,
}: {
  icon?: LucideIcon;
  title: string;
  children?: ComponentChildren;
}): VNode {
  return (
    <div class="empty">
      {Icon && <Icon aria-hidden="true" />}
      <strong>{title}</strong>
      {children}
    </div>
  );
}

export function Waiting(): VNode {
  return (
    <div class="waiting" role="status" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  );
}

export function Failed({ error, retry }: { error: Error; retry(): unknown }): VNode {
  return (
    <Empty icon={CircleAlert} title="This could not be loaded">
      <p role="alert">{error.message}</p>
      <Button onClick={retry}>Try again</Button>
    </Empty>
  );
}

export function Loaded<Data>({
  from,
  children,
}: {
  from: Loading<Data>;
  children(data: Data): ComponentChildren;
}): ComponentChildren {
  if (from.data !== undefined) return children(from.data);
  return from.error ? <Failed error={from.error} retry={() => from.refetch()} /> : <Waiting />;
}

interface ListProps<Item> {
  from: Pages<Item>;
  empty: VNode;
  /** Gives an `li`. */
  children(item: Item): VNode;
}

export function List<Item>({ from, empty, children }: ListProps<Item>): VNode {
  return (
    <Loaded from={from}>
      {(items) => (
        <>
          {items.length > 0 ? <ul class="rows">{items.map(children)}</ul> : empty}
          {from.more && <Button onClick={from.more}>Show more</Button>}
        </>
      )}
    </Loaded>
  );
}

export const only = <Data, Item>(from: Loading<Data>, itemsOf: (data: Data) => Item[]): Pages<Item> => ({
  data: from.data === undefined ? undefined : itemsOf(from.data),
  error: from.error,
  refetch: from.refetch,
});
