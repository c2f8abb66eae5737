import type { RefObject } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Timeline } from './timeline.ts';

const AT_END_PX = 40;
const NEAR_EDGE_PX = 800;

/**
 * Keeps a list at its end, or else keeps the message in view where it is, while rows come, go and grow.
 * It reads on as the person nears an edge.
 */
export function useScrolling(timeline: Timeline, marked: { seq?: number }): RefObject<HTMLDivElement | null> {
  const scroller = useRef<HTMLDivElement>(null);
  const anchor = useRef<{ row: HTMLElement; top: number } | undefined>(undefined);
  const placed = useRef({ height: 0, marked: undefined as object | undefined });

  function survey(box: HTMLElement): void {
    const { scrollTop, scrollHeight, clientHeight } = box;
    const rows = box.querySelectorAll<HTMLElement>('[data-seq]').values();
    const row = rows.find(({ offsetTop, offsetHeight }) => offsetTop + offsetHeight > scrollTop);
    anchor.current = row && { row, top: row.offsetTop };
    const { hasOlder, hasNewer } = timeline.held.peek() ?? {};
    if (clientHeight === 0) return;
    if (hasOlder && scrollTop < NEAR_EDGE_PX) void timeline.extend('older');
    else if (hasNewer && scrollHeight - scrollTop - clientHeight < NEAR_EDGE_PX) void timeline.extend('newer');
  }

  function noteEnd({ scrollTop, scrollHeight, clientHeight }: HTMLElement): void {
    timeline.isFollowing.value = !timeline.held.peek()?.hasNewer && scrollHeight - scrollTop - clientHeight < AT_END_PX;
  }

  function settle(): void {
    const box = scroller.current;
    if (!box) return;
    const target = placed.current.marked === marked ? null : box.querySelector<HTMLElement>('.marked');
    const { row, top = 0 } = anchor.current ?? {};
    if (target) {
      placed.current.marked = marked;
      box.scrollTop = target.offsetTop - box.clientHeight / 3;
      noteEnd(box);
    } else if (timeline.isFollowing.peek()) box.scrollTop = box.scrollHeight;
    else if (row?.isConnected && row.offsetTop !== top) box.scrollTop += row.offsetTop - top;
    placed.current.height = box.scrollHeight - box.clientHeight;
    survey(box);
  }

  const latestSettle = useRef(settle);
  latestSettle.current = settle;
  useLayoutEffect(settle);
  useLayoutEffect(() => {
    const box = scroller.current as HTMLElement;
    const sizes = new ResizeObserver(() => latestSettle.current());
    for (const element of [box, ...box.children]) sizes.observe(element);
    function onScroll(): void {
      // The list may have grown since it was placed, which is no reason to leave its end.
      if (box.scrollHeight - box.clientHeight === placed.current.height) noteEnd(box);
      survey(box);
    }
    box.addEventListener('scroll', onScroll, { passive: true });
    return () => sizes.disconnect();
  }, [timeline]);
  return scroller;
}
