import { effect, type Signal, signal } from '@preact/signals';

export function load<Value>(name: string): Value | undefined {
  return JSON.parse(localStorage.getItem(name) ?? 'null') ?? undefined;
}

export function save(name: string, value: unknown): void {
  if (value === undefined) localStorage.removeItem(name);
  else localStorage.setItem(name, JSON.stringify(value));
}

export const namesUnder = (prefix: string): string[] =>
  Object.keys(localStorage).filter((name) => name.startsWith(prefix));

/** A value that outlasts a reload. */
export function stored<Value>(name: string, initial: Value): Signal<Value> {
  const value = signal(load<Value>(name) ?? initial);
  effect(() => save(name, value.value));
  return value;
}
