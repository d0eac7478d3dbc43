// The client's calls. types/index.d.ts has the contract.
'use strict';

const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');

const { onAbort } = require('./abort.js');
const { resolveAddress } = require('./address.js');
const { clock } = require('./clock.js');
const { Driver } = require('./driver.js');
const { InvalidError, LostError, CancelledError, UnavailableError } = require('./errors.js');
const { Lease } = require('./lease.js');
const { plainMessage } = require('./plain.js');
const { RAN_OUT } = require('./session.js');
const { checkName, checkOptions, checkText, termsOf } = require('./terms.js');
const { watch } = require('./watch.js');
const { methods } = require('./wire.js');

/** @import * as api from '../types' */
/** @typedef {(lease: Lease) => any} Work */

const CLOSE_PATIENCE_MS = 3000;
const CLOSE_RECHECK_MS = 5;

const processLabel = () => `${path.basename(process.argv[1] ?? 'node').slice(0, 64).toWellFormed()}[${process.pid}]`;

/** @implements {api.Client} */
class Client {
  #address;
  #driver;
  #running = new AbortController();
  /** @type {CancelledError | undefined} */
  #shutdown;
  #isClosed = false;

  /** @param {api.ClientOptions} options */
  constructor(options = {}) {
    checkOptions(options, ['address', 'label']);
    this.#address = resolveAddress(checkText('the address', options.address ?? '', 1024));
    this.#driver = new Driver(this.#address, checkText('the label', options.label || processLabel(), 256));
  }

  /** @param {string | readonly string[]} name @param {api.LockOptions} options @returns {Promise<Lease>} */
  lock(name, options = {}) {
    if (typeof options === 'function' || typeof arguments[2] === 'function') {
      return Promise.reject(new InvalidError('lock runs no function; use withLock'));
    }
    return this.#lock(name, options, undefined);
  }

  /** @param {string | readonly string[]} name @param {api.LockOptions | Work} options @param {Work} [work] */
  withLock(name, options = {}, work = undefined) {
    if (typeof options === 'function' && work === undefined) return this.#lock(name, {}, options);
    if (typeof options !== 'function' && typeof work === 'function') return this.#lock(name, options, work);
    return Promise.reject(new InvalidError('withLock needs a function to run, and takes any options before it'));
  }

  /**
   * @param {string | readonly string[]} name @param {api.LockOptions} options @param {Work | undefined} work
   * @returns {Promise<any>}
   */
  async #lock(name, options, work) {
    const terms = termsOf(name, options);
    const { signal } = options;
    const driver = this.#driver;
    const { session } = driver;
    for (let startedAt = clock(), now = startedAt; ; ) {
      signal?.throwIfAborted();
      if (this.#shutdown) throw this.#shutdown;
      driver.checkBacklog();
      /** @type {import('./session.js').Complete} */
      let complete = () => {};
      const answered = new Promise((resolve) => (complete = resolve));
      const lease = session.lock(terms, startedAt, complete, now);
      const stopListening = signal && onAbort(signal, complete);
      driver.follow(now);
      const error = await answered;
      stopListening?.();
      if (error) throw error;

      now = driver.nowFor(lease);
      if (!signal?.aborted && !this.#shutdown && session.isValid(lease, now)) {
        lease.taken = true;
        lease.scoped = work !== undefined;
        // Until the sidecar hears of a hand-over it cannot confirm the lease, and the work may block the event loop.
        if (!lease.confirmed) driver.flush();
        return work ? run(new Lease(driver, lease), work, terms.once !== undefined) : new Lease(driver, lease);
      }
      session.giveBack(lease, now);
      driver.follow(now);
      if (now >= lease.waitEndsAt && !signal?.aborted) throw this.#shutdown ?? new UnavailableError(RAN_OUT);
    }
  }

  /** @returns {Promise<api.Status>} */
  async status() {
    const status = await this.#report('Status', {});
    while (status.nextPageToken) {
      const page = await this.#report('Status', { pageToken: status.nextPageToken });
      status.leases.push(...page.leases);
      status.nextPageToken = page.nextPageToken;
    }
    return status;
  }

  /** @param {string} name @returns {Promise<api.Lock>} */
  async inspect(name) {
    return (await this.#report('Inspect', { name: checkName(name) })).lock;
  }

  /** @param {'Status' | 'Inspect'} method @param {object} request */
  async #report(method, request) {
    if (this.#isClosed) throw this.#shutdown;
    this.#driver.checkBacklog();
    const response = await new Promise((resolve, reject) => {
      const now = clock();
      this.#driver.session.report(method, request, (error, answer) => (error ? reject(error) : resolve(answer)), now);
      this.#driver.follow(now);
    });
    return plainMessage(methods[method].response, response);
  }

  /** @param {string} name @param {{signal?: AbortSignal}} options */
  async *watch(name, options = {}) {
    checkOptions(options, ['signal']);
    yield* watch(this.#address, checkName(name), [...(options.signal ? [options.signal] : []), this.#running.signal]);
  }

  shutdown() {
    const now = clock();
    this.#shutdown ??= new CancelledError('the client was shut down');
    this.#driver.session.endWaits(this.#shutdown, now);
    this.#driver.follow(now);
    this.#running.abort(this.#shutdown);
  }

  async close() {
    const { session } = this.#driver;
    const startedAt = clock();
    this.shutdown();
    session.stopWork((lease) => lease.scoped, startedAt);
    this.#driver.follow(startedAt);
    while (session.isWorking || (session.isReleasing && clock() < startedAt + CLOSE_PATIENCE_MS)) {
      await sleep(CLOSE_RECHECK_MS);
    }
    this.#isClosed = true;
    session.close(clock());
    this.#driver.follow(clock());
  }

  [Symbol.asyncDispose]() {
    return this.close();
  }
}

/** @param {Lease} lease @param {Work} work @param {boolean} isOnce */
async function run(lease, work, isOnce) {
  let result;
  try {
    result = await work(lease);
    if (isOnce && lease.held) lease.markDone();
  } catch (error) {
    await lease.unlock().catch((loss) => {
      if (!(loss instanceof LostError) || loss === error) return;
      // A copy, as the loss may itself be the cause of the work's error.
      throw Object.assign(new LostError(loss.message, loss.reason, loss.graceMs), { cause: error });
    });
    throw error;
  }
  await lease[Symbol.asyncDispose]();
  return result;
}

module.exports = { Client };
