// Gives a session its socket and its timer.
'use strict';

const fs = require('node:fs');
const net = require('node:net');

const { connectOptions, explainFailure } = require('./address.js');
const { clock } = require('./clock.js');
const { UnavailableError } = require('./errors.js');
const { ANSWER_PATIENCE_MS, Session } = require('./session.js');
const { GONE } = require('./wire.js');

/** Node's timers stand still during a suspend, so the clock is read at least this often. */
const NAP_MAX_MS = 100;
const TIMEOUT_MAX_MS = 2 ** 31 - 1;
/** The last look at the socket may be this old for an answer about a lease. */
const FRESH_FOR_MS = 5;
/** New calls are refused while this much waits for a sidecar that does not read. */
const BACKLOG_MAX = 32 << 20;

/** All sockets can share it, as each read is copied at once. */
const input = Buffer.allocUnsafe(64 << 10);

class Driver {
  #address;
  /** @type {net.Socket | undefined} */
  #socket;
  #connections = 0; // the session's count when the socket was made
  #caughtUpAt = -Infinity;
  #isFlushPlanned = false;
  /** It alone keeps the process alive, and only while the session is busy. @type {NodeJS.Timeout | undefined} */
  #timer;
  #timerAt = Infinity;

  /** @param {import('./address.js').Address} address @param {string} label */
  constructor(address, label) {
    this.#address = address;
    this.session = new Session(label);
  }

  checkBacklog() {
    if (this.#socket && this.#socket.writableLength > BACKLOG_MAX) {
      throw new UnavailableError('32 MiB of requests wait for the sidecar to read them; it may be frozen');
    }
  }

  /**
   * The time for a verdict on a lease. After the event loop was blocked, its heartbeats or its loss lie in the socket.
   * @param {import('./session.js').Lease} lease
   */
  nowFor(lease) {
    const now = clock();
    if (lease.state === 'held' && (now - this.#caughtUpAt > FRESH_FOR_MS || lease.deadline <= now)) this.#catchUp(now);
    return now;
  }

  /** Does what the session asks for. It must follow each call of the session. @param {number} now */
  follow(now) {
    const { session } = this;
    if (this.#socket && (session.link === 'closed' || this.#connections !== session.connections)) {
      if (this.#connections === session.connections) this.flush();
      this.#socket.destroy();
      this.#socket = undefined;
    }
    if (this.#connections !== session.connections) this.#connect();
    if (session.out.length > 0 && !this.#isFlushPlanned) {
      // That comes after all pending promise reactions, so their requests share one system call.
      this.#isFlushPlanned = true;
      process.nextTick(this.#flushAsPlanned);
    }
    this.#setTimer(now);
    // Last, as the listeners may call the client.
    if (session.losses.length > 0) session.losses.splice(0).forEach((lease) => lease.controller?.abort(lease.loss));
  }

  flush() {
    const { out } = this.session;
    if (out.length === 0) return;
    this.session.out = [];
    this.#socket?.write(out.length === 1 ? out[0] : Buffer.concat(out));
  }

  #flushAsPlanned = () => {
    this.#isFlushPlanned = false;
    this.flush();
  };

  /** @param {number} now */
  #setTimer(now) {
    const { due, isBusy } = this.session;
    const at = Math.min(due, now + (due < Infinity ? NAP_MAX_MS : TIMEOUT_MAX_MS));
    if (!isBusy && due === Infinity) {
      clearTimeout(this.#timer);
      this.#timerAt = Infinity;
    } else if (at < this.#timerAt) {
      clearTimeout(this.#timer);
      // The event loop polls between the two, which is the only way to catch up on Windows.
      this.#timer = setTimeout(setImmediate, Math.min(Math.ceil(at - now), TIMEOUT_MAX_MS), this.#tick);
      this.#timerAt = at;
    }
    if (isBusy) this.#timer?.ref();
    else this.#timer?.unref();
  }

  #tick = () => {
    const now = clock();
    this.#timerAt = Infinity;
    if (now >= this.session.due) {
      this.#catchUp(now);
      this.session.tick(now);
    }
    this.follow(now);
  };

  /** Reads what has arrived, without waiting for the event loop. @param {number} now */
  #catchUp(now) {
    const socket = this.#socket;
    // Node has no public way to do this. With `onread` it keeps no input of its own, so the order holds.
    const descriptor = /** @type {any} */ (socket)?._handle?.fd;
    this.#caughtUpAt = now;
    while (socket && socket === this.#socket && !socket.connecting && descriptor >= 0) {
      let size;
      try {
        size = fs.readSync(descriptor, input);
      } catch {
        return;
      }
      if (size > 0) this.#hear(socket, size);
      else this.#hearEnd(socket, GONE, false);
    }
  }

  #connect() {
    const socket = new net.Socket(
      /** @type {net.SocketConstructorOpts} */ ({
        onread: { buffer: input, callback: (/** @type {number} */ size) => this.#hear(socket, size) },
      }),
    );
    this.#socket = socket;
    this.#connections = this.session.connections;
    let isConnected = false;
    const patience = setTimeout(() => socket.connecting && socket.destroy(new Error('timed out')), ANSWER_PATIENCE_MS);
    patience.unref();
    socket.on('connect', () => (isConnected = true));
    socket.on('close', () => this.#hearEnd(socket, GONE, false));
    socket.on('end', () => this.#hearEnd(socket, GONE, false));
    socket.on('error', (error) => {
      const { cause, forbidden } = explainFailure(this.#address, error);
      if (!isConnected) this.#hearEnd(socket, cause, forbidden);
    });
    try {
      socket.connect(connectOptions(this.#address)).unref();
    } catch (error) {
      socket.destroy(/** @type {Error} */ (error));
    }
  }

  /** @param {net.Socket} socket @param {number} size */
  #hear(socket, size) {
    if (socket !== this.#socket) return;
    const now = clock();
    this.session.receive(Buffer.from(input.subarray(0, size)), now);
    this.follow(now);
  }

  /** @param {net.Socket} socket @param {string} cause @param {boolean} forbidden */
  #hearEnd(socket, cause, forbidden) {
    if (socket !== this.#socket) return;
    const now = clock();
    this.session.disconnect(cause, forbidden, now);
    this.follow(now);
  }
}

module.exports = { Driver };
