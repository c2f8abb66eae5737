import type { ToolCallUpdate } from '@agentclientprotocol/sdk';
import pLimit from 'p-limit';
import { detailOf, isSproutTool, toolUseOf } from '../agent/turns/tool-use.ts';
import type { Decision, HarnessFrame, Lease, PermissionFrame } from '../protocol/harness.ts';
import type { HarnessConfig } from './config.ts';
import { log } from './log.ts';

/** Decides one turn's requests for permission: by the settings, or by asking the owner, one request at a time. */
export class OwnerPermission {
  readonly #lease: Lease;
  readonly #config: HarnessConfig;
  readonly #send: (frame: HarnessFrame) => void;
  /** Calls that the owner has allowed for good, in case the agent does not remember that itself. */
  readonly #always: Set<string>;
  readonly #oneAtATime = pLimit(1);
  #asked = 0;
  #isOver = false;
  #open: { frame: PermissionFrame; resolve(decision: Decision | undefined): void } | undefined;

  constructor(lease: Lease, config: HarnessConfig, send: (frame: HarnessFrame) => void, always: Set<string>) {
    this.#lease = lease;
    this.#config = config;
    this.#send = send;
    this.#always = always;
  }

  get isWaiting(): boolean {
    return this.#open !== undefined;
  }

  /** Undefined if the turn ended first. */
  async decide(call: ToolCallUpdate): Promise<Decision | undefined> {
    const { permissions } = this.#config;
    if (this.#isOver) return undefined;
    if (isSproutTool(call) || permissions === 'allow') return 'allow_once';
    return permissions === 'deny' ? 'deny' : this.#oneAtATime(() => this.#ask(call));
  }

  /** The relay answers a repeat with its decision, if it has one. */
  askAgain(): void {
    if (this.#open) this.#send(this.#open.frame);
  }

  hear(number: number, decision: Decision): void {
    if (this.#open?.frame.number === number) this.#open.resolve(decision);
  }

  withdraw(): void {
    this.#isOver = true;
    this.#open?.resolve(undefined);
  }

  async #ask(call: ToolCallUpdate): Promise<Decision | undefined> {
    const { name, kind, title, rawInput, locations, content } = call;
    const key = JSON.stringify([name, kind, title, rawInput, locations, content]);
    if (this.#isOver) return undefined;
    if (this.#always.has(key)) return 'allow_once';
    // A request to edit may carry its change only as content, and the owner has to see what they allow.
    const use = toolUseOf(call);
    const tool = content?.length ? { ...use, input: detailOf({ input: rawInput, content }) } : use;
    const frame = {
      type: 'permission',
      lease: this.#lease,
      number: ++this.#asked,
      tool,
      seconds: this.#config.permissionTimeout,
    } as const;
    log.info(`asking the owner for permission in run ${this.#lease.run_id}`);
    const decision = await new Promise<Decision | undefined>((resolve) => {
      this.#open = { frame, resolve };
      this.askAgain();
    });
    this.#open = undefined;
    log.info(`permission in run ${this.#lease.run_id}: ${decision ?? 'withdrawn'}`);
    if (decision === 'allow_always' && (title || rawInput)) this.#always.add(key);
    return decision;
  }
}
