// types/index.d.ts says what each error means.
'use strict';

/** @import * as api from '../types' */

/** A message may quote what another program chose. @param {string} text */
const printable = (text) =>
  text.replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code.padStart(4, '0')}` : `\\x${code.padStart(2, '0')}`;
  });

class SidelockError extends Error {
  /** @param {string} message */
  constructor(message) {
    super(printable(message));
    this.name = new.target.name;
  }
}

class UnavailableError extends SidelockError {}
class NotHeldError extends SidelockError {}
class InvalidError extends SidelockError {}
class CancelledError extends SidelockError {}

/** @implements {api.BusyError} */
class BusyError extends SidelockError {
  /** @param {string} lock @param {string} holder @param {number} remainingMs */
  constructor(lock, holder, remainingMs) {
    super(`"${lock}" is held by ${holder}, for ${Math.round(remainingMs)} ms more unless it is renewed`);
    this.lock = lock;
    this.holder = holder;
    this.remainingMs = remainingMs;
  }
}

/** @implements {api.DoneError} */
class DoneError extends SidelockError {
  /**
   * @param {string} lock @param {string} holder @param {string} client
   * @param {number} ageMs @param {number} remainingMs
   */
  constructor(lock, holder, client, ageMs, remainingMs) {
    super(`"${lock}" succeeded on ${holder} ${Math.round(ageMs)} ms ago`);
    this.lock = lock;
    this.holder = holder;
    this.client = client;
    this.ageMs = ageMs;
    this.remainingMs = remainingMs;
  }
}

/** @implements {api.LostError} */
class LostError extends SidelockError {
  /** @param {string} message @param {api.LossReason} reason */
  constructor(message, reason = 'unspecified', graceMs = 0) {
    super(message);
    this.reason = reason;
    this.graceMs = graceMs;
  }
}

module.exports = {
  SidelockError, BusyError, UnavailableError, LostError, DoneError, NotHeldError, InvalidError, CancelledError,
};
