// What a lock call asks for. It is checked here, as the sidecar may be away, and would hang up on a huge request.
'use strict';

const { InvalidError } = require('./errors.js');
const { durationOf } = require('./wire.js');

const OPTIONS = [
  'waitMs', 'signal', 'shared', 'permits', 'owner', 'maxHoldMs', 'minHoldMs', 'crashDelayMs', 'value', 'onceMs',
];

/** @param {string} what @param {unknown} text @param {number} sizeMax */
function checkText(what, text, sizeMax) {
  if (typeof text !== 'string') throw new InvalidError(`${what} must be a string`);
  if (Buffer.byteLength(text) > sizeMax) throw new InvalidError(`${what} is too long; use at most ${sizeMax} bytes`);
  if (!text.isWellFormed() || text.includes('\0')) throw new InvalidError(`${what} must be Unicode with no NUL`);
  return text;
}

/** @param {unknown} name */
function checkName(name) {
  if (name === '') throw new InvalidError("the lock's name is empty");
  return checkText("the lock's name", name, 1024);
}

/** A misspelt option would otherwise be ignored. @param {object} options @param {string[]} known */
function checkOptions(options, known) {
  if (typeof options !== 'object' || options === null) throw new InvalidError('the options must be an object');
  for (const name in options) {
    if (!known.includes(name)) throw new InvalidError(`there is no option "${name}"; use ${known.join(', ')}`);
  }
  if ('signal' in options && options.signal !== undefined && !(options.signal instanceof AbortSignal)) {
    throw new InvalidError('signal must be an AbortSignal');
  }
}

/** @param {string} what @param {unknown} time */
function checkTime(what, time) {
  if (typeof time === 'number' && time >= 0) return time;
  throw new InvalidError(`${what} must be a number of milliseconds that is not negative`);
}

/** @param {string} what @param {number} time */
const optionalDuration = (what, time = 0) => (checkTime(what, time) > 0 ? durationOf(time) : undefined);

/** @typedef {ReturnType<typeof termsOf>} Terms */

/** @param {string | readonly string[]} name @param {import('../types').LockOptions} options */
function termsOf(name, options) {
  checkOptions(options, OPTIONS);
  const { waitMs = Infinity, shared = false, permits, owner = '', value = '' } = options;
  const names = Array.isArray(name) ? Array.from(name, checkName) : [checkName(name)];
  if (names.length < 1 || names.length > 64) throw new InvalidError('one lease takes from 1 to 64 names');
  if (typeof shared !== 'boolean') throw new InvalidError('shared must be true or false');
  if (permits !== undefined && !(Number.isInteger(permits) && permits >= 1 && permits <= 100_000)) {
    throw new InvalidError('a lock has from 1 to 100000 permits');
  }
  if (shared && permits) throw new InvalidError('a lock is either shared or has permits; choose one');
  return {
    names,
    shared,
    permits,
    waitMs: checkTime('waitMs', waitMs),
    owner: checkText('the owner', owner, 256) || undefined,
    value: checkText('the value', value, 1024) || undefined,
    maxHold: optionalDuration('maxHoldMs', options.maxHoldMs),
    minHold: optionalDuration('minHoldMs', options.minHoldMs),
    crashDelay: optionalDuration('crashDelayMs', options.crashDelayMs),
    once: optionalDuration('onceMs', options.onceMs),
  };
}

module.exports = { checkName, checkOptions, checkText, termsOf };
