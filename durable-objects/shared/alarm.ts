/** An object's one alarm. Setting it is billed as a row written, so it is set only when it has to come sooner. */
export class Alarm {
  readonly #storage: DurableObjectStorage;
  #dueAt = Number.POSITIVE_INFINITY;

  constructor(storage: DurableObjectStorage) {
    this.#storage = storage;
  }

  /** Not awaited, so that it commits together with the writes around it. */
  ringBy(time: number): void {
    if (this.#dueAt <= time) return;
    this.#dueAt = time;
    void this.#storage.setAlarm(time);
  }

  rang(): void {
    this.#dueAt = Number.POSITIVE_INFINITY;
  }
}
