const MOST_TURNS = 16;

/**
 * Collects what arrives in one turn of the event loop, since workerd does not group separate messages by itself.
 * While a burst keeps coming it waits some turns more. A single item never waits for a second turn.
 */
export function batcher<Item>(flush: (batch: [Item, ...Item[]]) => void): (item: Item) => void {
  const items: Item[] = [];
  function flushOnceQuiet(countBefore: number, turnsLeft: number): void {
    setTimeout(() => {
      if (items.length > countBefore && turnsLeft > 1) flushOnceQuiet(items.length, turnsLeft - 1);
      else flush(items.splice(0) as [Item, ...Item[]]);
    }, 0);
  }
  return (item) => {
    if (items.push(item) === 1) flushOnceQuiet(1, MOST_TURNS);
  };
}
