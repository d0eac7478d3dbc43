// A lease as the application sees it. types/index.d.ts has the contract.
'use strict';

const { clock } = require('./clock.js');
const { InvalidError, NotHeldError, UnavailableError } = require('./errors.js');

/** @import * as api from '../types' */

/** @implements {api.Lease} */
class Lease {
  #driver;
  #lease;

  /** @param {import('./driver.js').Driver} driver @param {import('./session.js').Lease} lease */
  constructor(driver, lease) {
    this.#driver = driver;
    this.#lease = lease;
    this.token = lease.token;
  }

  get held() {
    const now = this.#driver.nowFor(this.#lease);
    this.#driver.session.isValid(this.#lease, now);
    this.#driver.follow(now);
    return this.#lease.state === 'held';
  }

  get validForMs() {
    return this.held ? Math.max(this.#lease.deadline - clock(), 0) : 0;
  }

  // It is made on demand, as that costs about as much as a lock.
  get signal() {
    const lease = this.#lease;
    const controller = (lease.controller ??= new AbortController());
    if (!this.held && !controller.signal.aborted) controller.abort(lease.loss ?? this.#driver.session.errorOf(lease));
    return controller.signal;
  }

  check() {
    if (!this.held) throw this.#driver.session.errorOf(this.#lease);
  }

  markDone() {
    if (!this.#lease.terms.once) throw new InvalidError('only a lease that was taken with onceMs can be marked done');
    this.check();
    this.#lease.succeeded = true;
  }

  unlock() {
    const unlocked = this.#call('unlock');
    // The Release has not left yet, so whatever still runs under the signal hears before the lock is freed.
    if (this.#lease.controller) void this.signal;
    return unlocked;
  }

  downgrade() {
    return this.#call('downgrade');
  }

  async [Symbol.asyncDispose]() {
    try {
      await this.unlock();
    } catch (error) {
      // An unlock that gets no answer is no failure: the work was done under the lock.
      if (!(error instanceof UnavailableError || error instanceof NotHeldError)) throw error;
    }
  }

  /** @param {'unlock' | 'downgrade'} method @returns {Promise<void>} */
  #call(method) {
    return new Promise((resolve, reject) => {
      const now = this.#driver.nowFor(this.#lease);
      this.#driver.session[method](this.#lease, (error) => (error ? reject(error) : resolve()), now);
      this.#driver.follow(now);
    });
  }
}

module.exports = { Lease };
