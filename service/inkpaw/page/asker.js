// One question at a time. Nothing is ever shown for an image that has since been replaced.

const RETRY_MS = 2000;

export class Asker {
  // `ask(input, signal)` gives a result to `show`, or throws a Failure for `fail`.
  constructor({ ask, show, fail, wait }) {
    Object.assign(this, { ask, show, fail, wait });
    this.input = null;
    this.running = null;
  }

  // Another image, or none.
  replace(input) {
    this.running?.abort();
    this.running = null;
    this.input = input;
    this.wait(false);
    if (input) this.run();
  }

  // More ink on the same drawing. While a question is out, only the newest state is kept.
  renew(input) {
    this.input = input;
    this.isBehind = true;
    if (!this.running) this.run();
  }

  async run() {
    this.running = new AbortController();
    const { signal } = this.running;
    do {
      this.isBehind = false;
      await this.askOnce(signal);
      if (signal.aborted) return;
    } while (this.isBehind);
    this.running = null;
  }

  async askOnce(signal) {
    this.wait(true);
    try {
      const result = await this.ask(this.input, signal);
      if (signal.aborted) return;
      this.wait(false);
      this.show(result);
    } catch (failure) {
      if (signal.aborted) return;
      this.wait(false);
      this.fail(failure);
      if (!failure.mayPass) return;
      this.isBehind = true;
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
}
