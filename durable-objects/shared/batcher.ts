/** Collects what arrives in one turn of the event loop. workerd does not group separate messages by itself. */
export function batcher<Item>(flush: (batch: [Item, ...Item[]]) => void): (item: Item) => void {
  let items: Item[] = [];
  return (item) => {
    if (items.push(item) > 1) return;
    setTimeout(() => {
      const batch = items as [Item, ...Item[]];
      items = [];
      flush(batch);
    }, 0);
  };
}
