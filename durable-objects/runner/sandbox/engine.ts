import variant from '@jitl/quickjs-wasmfile-release-sync';
import { LRUCache } from 'lru-cache';
import { newQuickJSWASMModuleFromVariant, newVariant, type QuickJSWASMModule } from 'quickjs-emscripten-core';
// Wrangler compiles a module only if it is named by its path.
import wasmModule from '../../../node_modules/@jitl/quickjs-wasmfile-release-sync/dist/emscripten-module.wasm';
import { LIMITS } from '../../../protocol/limits.ts';

const PAGES = LIMITS.scriptMemoryBytes / 65_536;
const MOST_ENGINES = 2;
const RESIDENTS_KEPT = 32;

const OUT_OF_MEMORY = `it is out of memory: a script has ${LIMITS.scriptMemoryBytes / 2 ** 20} MiB`;

/** It stays in its engine between its effects, which spares a replay, until that needs the room. */
interface Resident {
  dispose(): void;
}

/** One instance of QuickJS. */
interface Engine {
  quickJs: QuickJSWASMModule;
  residents: LRUCache<object, Resident>;
  residentsServed: number;
  /** It has run out of memory, which a guest may have caught. */
  isFull: boolean;
}

// An isolate has 128 MB. Different authors never share an instance, so a flaw in QuickJS cannot show one the other's data.
const engines = new LRUCache<string, Engine>({ maxSize: MOST_ENGINES, sizeCalculation: () => 1 });

/** It waits for no event, so no other is made meanwhile. */
async function newEngine(author: string): Promise<Engine> {
  if (engines.size === MOST_ENGINES) engines.pop();
  const wasmMemory = new WebAssembly.Memory({ initial: PAGES, maximum: PAGES });
  const instantiateWasm = (
    imports: WebAssembly.Imports,
    done: (instance: WebAssembly.Instance) => void,
  ): WebAssembly.Exports => {
    const instance = new WebAssembly.Instance(wasmModule, imports);
    done(instance);
    return instance.exports;
  };
  const engine = {
    quickJs: await newQuickJSWASMModuleFromVariant(
      newVariant(variant, { wasmMemory, emscriptenModule: { instantiateWasm } }),
    ),
    residents: new LRUCache<object, Resident>({
      maxSize: RESIDENTS_KEPT,
      sizeCalculation: () => 1,
      dispose: (each) => each.dispose(),
    }),
    residentsServed: 0,
    isFull: false,
  };
  // QuickJS's own limit does not bound the total, so the memory has a fixed size.
  wasmMemory.grow = () => {
    engine.isFull = true;
    throw new RangeError('out of memory');
  };
  engines.set(author, engine);
  return engine;
}

/** Does some work with the resident that `key` names, which is made anew if it has lost its place. What `work` throws is a fault of the code's. */
export async function inEngine<Kept extends Resident, Result>(
  author: string,
  key: object,
  make: (quickJs: QuickJSWASMModule) => Kept,
  work: (resident: Kept) => Result,
): Promise<{ result: Result } | { fault: string }> {
  const engine = engines.get(author) ?? (await newEngine(author));
  let fault = OUT_OF_MEMORY;
  try {
    if (!engine.residents.has(key)) {
      engine.residentsServed++;
      engine.residents.set(key, make(engine.quickJs));
    }
    const result = work(engine.residents.get(key) as Kept);
    if (!engine.isFull) return { result };
  } catch (error) {
    if (!engine.isFull) fault = (error as Error).message;
  }
  // After a guest was stopped by force, nothing in the instance is to be relied on.
  engines.delete(author);
  // Its author's other code may have taken the room.
  return engine.isFull && engine.residentsServed > 1 ? inEngine(author, key, make, work) : { fault };
}

export function releaseResident(author: string, key: object): void {
  try {
    engines.peek(author)?.residents.delete(key);
  } catch {
    engines.delete(author);
  }
}
