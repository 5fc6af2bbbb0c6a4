export const INTERVAL_MS = 2000;
/** The interval of a page whose calls cost more, or whose data seldom changes. */
export const SLOW_INTERVAL_MS = 5000;

/** Keeps one page up to date. A load that is overtaken is aborted, so that an old answer never replaces a newer one. */
export class Poller {
  #owner;
  #load;
  #interval;
  #timer;
  #running;

  constructor(owner) {
    this.#owner = owner;
  }

  /** `interval()` gives the milliseconds between loads, or null for a page that is loaded once. */
  start(load, interval = () => INTERVAL_MS) {
    this.#interval = interval;
    this.#load = load;
    this.refresh();
  }

  stop() {
    this.#load = null;
    this.#cancel();
  }

  async refresh() {
    this.#cancel();
    if (!this.#load) return;
    const { signal } = (this.#running = new AbortController());
    let delay = this.#interval();
    try {
      await this.#load(signal);
      if (!signal.aborted) this.#owner.onSuccess();
    } catch (error) {
      if (!signal.aborted) this.#owner.onFailure(error);
      delay = INTERVAL_MS;
    }
    if (!signal.aborted && delay !== null) this.#wait(delay);
  }

  #wait(delay) {
    this.#timer = setTimeout(() => (this.#owner.isLive() ? this.refresh() : this.#wait(INTERVAL_MS)), delay);
  }

  #cancel() {
    clearTimeout(this.#timer);
    this.#running?.abort();
  }
}
