// The puppet of the Node package. ../../README.md has the protocol.
'use strict';

const readline = require('node:readline');
const sidelock = require('sidelock');

const RESULTS = {
  BusyError: 'busy', UnavailableError: 'unavailable', LostError: 'lost', NotHeldError: 'not held',
  InvalidError: 'invalid', DoneError: 'done', CancelledError: 'cancelled', AbortError: 'cancelled',
};

const leases = new Map();
const cancellers = new Map();
let client;

const write = (line) => process.stdout.write(`${JSON.stringify(line)}\n`);

const failure = (error) => ({
  result: RESULTS[error.name] ?? 'crashed',
  error: RESULTS[error.name] ? error.message : error.stack,
  name: error.lock, holder: error.holder, client: error.client, age_ms: error.ageMs, remaining_ms: error.remainingMs,
});

function signalFor(id) {
  cancellers.set(id, new AbortController());
  return cancellers.get(id).signal;
}

function announceLoss(id, { reason }) {
  if (reason instanceof sidelock.LostError) write({ lost: id, reason: reason.reason, stop_within_ms: reason.graceMs });
}

const calls = {
  open({ address }) {
    leases.clear();
    cancellers.clear();
    client = new sidelock.Client({ address });
  },
  async lock({ id, names, owner, shared, permits, value, ...times }) {
    const lease = await client.lock(names, {
      owner, shared, permits, value, signal: signalFor(id), waitMs: times.wait_ms, maxHoldMs: times.max_hold_ms,
      minHoldMs: times.min_hold_ms, crashDelayMs: times.crash_delay_ms, onceMs: times.once_ms,
    });
    leases.set(id, lease);
    const { signal } = lease;
    if (signal.aborted) announceLoss(id, signal);
    else signal.addEventListener('abort', () => announceLoss(id, signal));
    return { token: lease.token };
  },
  unlock({ lease, succeeded }) {
    if (succeeded && leases.get(lease).held) leases.get(lease).markDone();
    return leases.get(lease).unlock();
  },
  downgrade: ({ lease }) => leases.get(lease).downgrade(),
  state: ({ lease }) => ({ held: leases.get(lease).held, valid_for_ms: leases.get(lease).validForMs }),
  cancel: ({ target }) => cancellers.get(target)?.abort(),
  status: () => client.status(),
  inspect: ({ name }) => client.inspect(name),
  async watch({ id, name }) {
    for await (const { lock, unavailable } of client.watch(name, { signal: signalFor(id) })) {
      write({ id, more: true, result: 'ok', ...(lock ?? failure(unavailable)) });
    }
  },
  shutdown: () => client.shutdown(),
  close: () => client.close(),
};

readline
  .createInterface({ input: process.stdin })
  .on('line', async (line) => {
    const order = JSON.parse(line);
    try {
      write({ id: order.id, result: 'ok', ...(await calls[order.call](order)) });
    } catch (error) {
      write({ id: order.id, ...failure(error) });
    }
  })
  .on('close', () => client?.close());
