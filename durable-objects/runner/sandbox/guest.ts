import type { QuickJSContext, QuickJSHandle, QuickJSWASMModule } from 'quickjs-emscripten-core';
import { LIMITS } from '../../../protocol/limits.ts';

const STACK_BYTES = 128 * 1024;
const JOBS_BETWEEN_CHECKS = 100;

/** The guest was stopped by force, or broke the interpreter. */
export class Overrun extends Error {}

const TOO_BUSY = 'it computes too long without awaiting an effect';
const WORN_OUT = 'it has computed too much in all: let it go on with ctx.continueAsNew';

/**
 * Some code in a QuickJS runtime of its own. Only text crosses over, through the one function that `prelude` evaluates to.
 * The prelude can import `source` under any name.
 */
export class Guest {
  readonly #context: QuickJSContext;
  readonly #prelude: string;
  #entry: QuickJSHandle | undefined;
  #fuelUsed = 0;
  #fuelEndsAt = 0;
  #timeEndsAt = 0;

  constructor(quickJs: QuickJSWASMModule, prelude: string, source: string) {
    this.#prelude = prelude;
    this.#context = quickJs.newContext();
    const { runtime } = this.#context;
    runtime.setMaxStackSize(STACK_BYTES);
    runtime.setModuleLoader(() => source);
    runtime.setInterruptHandler(() => {
      this.#fuelUsed++;
      return this.#overrun !== undefined;
    });
  }

  /** Passes on a message, runs the guest until it waits, and gives what it has to say then. */
  exchange(message: string): string {
    const { runtime } = this.#context;
    this.#fuelEndsAt = this.#fuelUsed + LIMITS.scriptFuel;
    // Fuel misses the time inside built-ins. On Cloudflare the clock stands still meanwhile, and the CPU limit does this job.
    this.#timeEndsAt = Date.now() + LIMITS.scriptSeconds * 1000;
    try {
      this.#entry ??= this.#context.unwrapResult(
        this.#context.evalCode(this.#prelude, 'prelude.js', { type: 'global' }),
      );
      this.#call(message);
      // An interrupt ends only one job, and a chain of promises could go on from there.
      while (runtime.hasPendingJob() && !this.#overrun) runtime.executePendingJobs(JOBS_BETWEEN_CHECKS).dispose();
      if (!this.#overrun) return this.#call('');
    } catch (error) {
      throw new Overrun(this.#overrun ?? (error instanceof RangeError ? 'stack overflow' : (error as Error).message));
    }
    throw new Overrun(this.#overrun);
  }

  dispose(): void {
    this.#entry?.dispose();
    this.#context.dispose();
  }

  get #overrun(): string | undefined {
    if (this.#fuelUsed > LIMITS.scriptFuelInAll) return WORN_OUT;
    return this.#fuelUsed > this.#fuelEndsAt || Date.now() > this.#timeEndsAt ? TOO_BUSY : undefined;
  }

  #call(message: string): string {
    const context = this.#context;
    const reply = context
      .newString(message)
      .consume((argument) => context.callFunction(this.#entry as QuickJSHandle, context.undefined, argument));
    return context.unwrapResult(reply).consume((text) => context.getString(text));
  }
}
