// One listener for each signal, however many calls share it. Node warns of a leak at the eleventh listener.
'use strict';

/** @type {WeakMap<AbortSignal, Set<() => void>>} */
const listenersOf = new WeakMap();

/** Returns what stops the listening. @param {AbortSignal} signal @param {() => void} listener */
function onAbort(signal, listener) {
  const listeners = listenersOf.get(signal) ?? new Set();
  if (!listenersOf.has(signal)) {
    listenersOf.set(signal, listeners);
    signal.addEventListener('abort', () => listeners.forEach((each) => each()), { once: true });
  }
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

module.exports = { onAbort };
