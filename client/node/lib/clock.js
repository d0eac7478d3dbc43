// A clock in milliseconds that counts through a suspend, which Node's monotonic clock does not.
'use strict';

const os = require('node:os');
const { performance } = require('node:perf_hooks');

/** Smaller changes of the wall clock against the monotonic one are noise from reading them in turn. */
const NOISE_MS = 20;

/**
 * The wall clock runs through a suspend, so a suspend shows as a jump of it. Where `uptime` is given, that slower
 * clock then says how long the host slept. Elsewhere a step forward is taken for a suspend, which may end a lease
 * early, but never late.
 * @param {() => number} monotonic @param {() => number} wall @param {(() => number) | undefined} uptime
 */
function clockOf(monotonic, wall, uptime) {
  let skew = wall() - monotonic();
  let slept = 0;
  const uptimeSkew = uptime ? uptime() - monotonic() : 0;
  return () => {
    const wallNow = wall();
    const now = monotonic();
    if (Math.abs(wallNow - now - skew) < NOISE_MS) return now + slept;
    // A pause between the two readings looks like a step back, so they are repeated.
    const current = Math.max(wallNow - now, wall() - monotonic());
    slept = Math.max(slept, uptime ? uptime() - monotonic() - uptimeSkew : slept + current - skew);
    skew = current;
    return monotonic() + slept;
  };
}

const uptime = process.platform === 'linux' ? () => os.uptime() * 1e3 : undefined;

module.exports = { clock: clockOf(() => performance.now(), Date.now, uptime), clockOf };
