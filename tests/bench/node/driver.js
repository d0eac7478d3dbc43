// Runs the benchmark's jobs with Sidelock's Node package, redlock or redis-semaphore. The protocol is described in
// ../c/driver.c, and the counting in ../c/tally.h and ../c/referee.h.
'use strict';

const { performance } = require('node:perf_hooks');
const readline = require('node:readline');
const { setTimeout: sleep } = require('node:timers/promises');

const Redis = require('ioredis');
const { Mutex } = require('redis-semaphore');
const { default: Redlock } = require('redlock');
const { Client } = require('sidelock');

const TTL_MS = 30_000;
const FEATURES = ['work', 'names', 'name_bytes', 'mode', 'value_bytes', 'once_ms', 'depth'];
const LINGER_MS = 1;
const LINGER_EVERY_MS = 100;

// Pipelining pays only where a connection has several callers.
const connectRedis = (job, address) =>
  new Redis(`redis://${address}`, { enableAutoPipelining: Number(job.callers) > job.pods.length });

function featured(client, job) {
  const reports = {
    status: () => client.status(),
    inspect: (name) => client.inspect(name),
    async watch(name) {
      for await (const state of client.watch(name)) return state;
    },
  };
  if (job.work) return (name) => reports[job.work](name).then(() => () => {});
  const [permits, onceMs] = [job.permits, job.once_ms].map((word) => word && Number(word));
  const value = 'v'.repeat(job.value_bytes ?? 0);
  let begun = 0;
  return async (name) => {
    const names = Array.from({ length: job.names ?? 1 }, (_, extra) =>
      (extra ? `${name}:${extra}` : name).padEnd(job.name_bytes ?? 0, '-'),
    );
    const leases = [];
    while (leases.length < (job.depth ?? 1)) {
      const shared = (leases.length ? job.inner : job.mode) === 'shared';
      const chosen = onceMs || (leases.length && !job.inner) ? `${name}/${begun++}` : names;
      leases.push(await client.lock(chosen, { shared, permits, onceMs, value, owner: job.inner && name }));
    }
    return async () => {
      for (const lease of leases.reverse()) {
        if (onceMs) lease.markDone();
        await lease.unlock();
      }
    };
  };
}

// Each gives a pod, whose `take` resolves to what gives the lock back. The peers do not renew their locks.
const connectors = {
  async sidelock(job, address) {
    const client = new Client({ address });
    const plain = (name) => client.lock(name).then((lease) => () => lease.unlock());
    await client.inspect('connect');
    return {
      take: FEATURES.some((word) => word in job) ? featured(client, job) : plain,
      close: () => client.close(),
    };
  },
  async redlock(job, address) {
    const redis = connectRedis(job, address);
    const [shortest, longest] = [job.retry_min_us / 1e3, job.retry_max_us / 1e3];
    const retries = { retryCount: -1, retryDelay: (shortest + longest) / 2, retryJitter: (longest - shortest) / 2 };
    const redlock = new Redlock([redis], retries);
    await redis.ping();
    return {
      take: (name) => redlock.acquire([name], TTL_MS).then((lock) => () => lock.release()),
      close: () => redis.quit(),
    };
  },
  async 'redis-semaphore'(job, address) {
    const redis = connectRedis(job, address);
    const retries = { retryInterval: job.retry_max_us / 1e3, acquireTimeout: Infinity };
    await redis.ping();
    return {
      take(name) {
        const mutex = new Mutex(redis, name, { lockTimeout: TTL_MS, refreshInterval: 0, ...retries });
        return mutex.acquire().then(() => () => mutex.release());
      },
      close: () => redis.quit(),
    };
  },
};

async function measure(job, pods) {
  const [capacity, waits] = [Number(job.capacity ?? 0), []];
  let [pairs, overlaps, inside, lingeredAt] = [0, 0, 0, performance.now()];
  const end = performance.now() + job.seconds * 1e3;

  async function loop(_, caller) {
    const name = Number(job.hot) ? job.name : `${job.name}:${caller}`;
    let asked = performance.now();
    do {
      const release = await pods[caller % pods.length].take(name);
      const granted = performance.now();
      waits.push(Math.max(Math.min(granted, end) - asked, 0));
      if (capacity) {
        if (++inside > capacity) overlaps++;
        if (granted - lingeredAt > LINGER_EVERY_MS) {
          lingeredAt = granted;
          await sleep(LINGER_MS);
        }
        inside--;
      }
      await release();
      asked = performance.now();
      if (asked < end) pairs++;
    } while (asked < end);
  }

  await Promise.all(Array.from({ length: Number(job.callers) }, loop));
  return () => {
    const sorted = Float64Array.from(waits).sort();
    const at = (share) => Math.round(sorted[Math.min(Math.floor(sorted.length * share), sorted.length - 1)] * 1e6);
    return { pairs, grants: sorted.length, overlaps, p50_ns: at(0.5), p99_ns: at(0.99), worst_ns: at(1) };
  };
}

async function main() {
  const lines = readline.createInterface({ input: process.stdin })[Symbol.asyncIterator]();
  for (let line; !(line = await lines.next()).done; ) {
    const job = Object.fromEntries(line.value.split(' ').map((word) => word.split('=')));
    job.pods = job.pods.split(',');
    const pods = await Promise.all(job.pods.map((address) => connectors[job.lock](job, address)));
    console.log('ready');
    await lines.next();
    const report = await measure(job, pods);
    console.log('done');
    await lines.next();
    await Promise.all(pods.map((pod) => pod.close()));
    console.log(JSON.stringify(report()));
  }
}

main();
