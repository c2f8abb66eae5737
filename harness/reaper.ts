import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { endTree, type Tree } from './process-tree.ts';

/** The path of another of our programs. They are built into one folder. */
export const programPath = (name: string): string => join(import.meta.dirname, `${name}.js`);

/** A harness that is killed outright cannot stop its agents. A small process of its own does that when their pipe closes. */
export class Reaper {
  readonly #trees = new Set<Tree>();
  readonly #child = spawn(process.execPath, [programPath('sprout-reaper')], {
    stdio: ['pipe', 'ignore', 'ignore'],
    env: { PATH: process.env.PATH },
    detached: true,
  });

  constructor() {
    // A service manager stops both processes at once.
    this.#child.stdin.on('error', () => {});
  }

  /** Gives a function to call once the tree has ended. */
  watch(tree: Tree): () => void {
    this.#trees.add(tree);
    this.#tell();
    return () => {
      this.#trees.delete(tree);
      this.#tell();
    };
  }

  /** Ends the watcher, which would keep this process alive. */
  close(): void {
    this.#child.stdin.end();
  }

  #tell(): void {
    this.#child.stdin.write(`${JSON.stringify([...this.#trees])}\n`);
  }
}

export async function reapAfter(pipe: Readable): Promise<void> {
  let trees: Tree[] = [];
  for await (const line of createInterface(pipe)) trees = JSON.parse(line);
  await Promise.all(trees.map(endTree));
}
