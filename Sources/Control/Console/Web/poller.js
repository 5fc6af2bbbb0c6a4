const INTERVAL_MS = 2000;

/** Keeps one page up to date. A load that is overtaken is aborted, so that an old answer never replaces a newer one. */
export class Poller {
  #owner;
  #load;
  #timer;
  #running;

  constructor(owner) {
    this.#owner = owner;
  }

  start(load) {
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
    try {
      await this.#load(signal);
      if (!signal.aborted) this.#owner.onSuccess();
    } catch (error) {
      if (!signal.aborted) this.#owner.onFailure(error);
    }
    if (!signal.aborted) this.#wait();
  }

  #wait() {
    this.#timer = setTimeout(() => (this.#owner.isLive() ? this.refresh() : this.#wait()), INTERVAL_MS);
  }

  #cancel() {
    clearTimeout(this.#timer);
    this.#running?.abort();
  }
}
