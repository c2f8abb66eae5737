import variant from '@jitl/quickjs-wasmfile-release-sync';
import { LRUCache } from 'lru-cache';
import { newQuickJSWASMModuleFromVariant, newVariant, type QuickJSWASMModule } from 'quickjs-emscripten-core';
// Wrangler compiles a module only if it is named by its path.
import wasmModule from '../../../node_modules/@jitl/quickjs-wasmfile-release-sync/dist/emscripten-module.wasm';
import { LIMITS } from '../../../protocol/limits.ts';

const PAGES = LIMITS.scriptMemoryBytes / 65_536;
const GUESTS_KEPT = 32;

interface Guest {
  dispose(): void;
}

/** One instance of QuickJS. Its guests stay in it between their effects, which spares a replay, until it needs their room. */
export class Engine {
  /** It has run out of memory, which a guest may have caught. */
  isFull = false;
  guestsServed = 0;
  readonly #guests = new LRUCache<object, Guest>({
    maxSize: GUESTS_KEPT,
    sizeCalculation: () => 1,
    dispose: (guest) => guest.dispose(),
  });
  readonly #quickJs: QuickJSWASMModule;

  constructor(quickJs: QuickJSWASMModule, memory: WebAssembly.Memory) {
    this.#quickJs = quickJs;
    // QuickJS's own limit does not bound the total, so the memory has a fixed size.
    memory.grow = () => {
      this.isFull = true;
      throw new RangeError('out of memory');
    };
  }

  guest<Kept extends Guest>(key: object, make: (quickJs: QuickJSWASMModule) => Kept): Kept {
    if (!this.#guests.has(key)) {
      this.guestsServed++;
      this.#guests.set(key, make(this.#quickJs));
    }
    return this.#guests.get(key) as Kept;
  }

  release(key: object): void {
    this.#guests.delete(key);
  }
}

// An isolate has 128 MB. Different authors never share an instance, so a flaw in QuickJS cannot show one the other's data.
const engines = new LRUCache<string, Engine>({ maxSize: 2, sizeCalculation: () => 1 });

/** Use it at once, and keep no hold on it. */
export async function engineFor(author: string): Promise<Engine> {
  const kept = engines.get(author);
  if (kept) return kept;
  const wasmMemory = new WebAssembly.Memory({ initial: PAGES, maximum: PAGES });
  const engine = new Engine(
    await newQuickJSWASMModuleFromVariant(newVariant(variant, { wasmModule, wasmMemory })),
    wasmMemory,
  );
  engines.set(author, engine);
  return engine;
}

/** After a guest was stopped by force, nothing in the instance is to be relied on. */
export function retire(author: string): void {
  engines.delete(author);
}

export function releaseGuest(author: string, key: object): void {
  try {
    engines.peek(author)?.release(key);
  } catch {
    retire(author);
  }
}
