// These need a sidecar at $SIDELOCK_SOCKET, one with a TTL of 3 s at $BRIEF_SOCKET, and the sidelock command on PATH.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync, spawn } = require('node:child_process');
const { once } = require('node:events');
const { describe, test } = require('node:test');
const { setImmediate: nextTurn, setTimeout: sleep } = require('node:timers/promises');

const { CancelledError, Client, DoneError, LostError, NotHeldError } = require('sidelock');

function newClient(t, address) {
  const client = new Client({ address });
  t.after(() => client.close());
  return client;
}

const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
const nothing = () => {};
const aborted = ({ signal }) => signal.aborted || once(signal, 'abort');

function startScript(t, source) {
  const preamble = `const { Client } = require(${JSON.stringify(require.resolve('sidelock'))});`;
  const child = spawn(process.execPath, ['-e', preamble + source], { stdio: ['ignore', 'pipe', 'inherit'] });
  t.after(() => child.kill());
  let output = '';
  child.stdout.on('data', (chunk) => (output += chunk));
  return once(child, 'close').then(([code]) => `${code} ${output}`);
}

describe('with a sidecar', { skip: !process.env.SIDELOCK_SOCKET }, () => {
  test('a blocked event loop keeps its leases, also one that was just passed on', async (t) => {
    const [client, other] = [newClient(t, process.env.BRIEF_SOCKET), newClient(t, process.env.BRIEF_SOCKET)];
    const [asked, unasked] = await Promise.all([client.lock('asked'), other.lock('unasked')]);
    const first = await client.lock('passed');
    const next = client.withLock('passed', (lease) => {
      block(3500);
      lease.check();
      asked.check();
    });
    await client.status();
    await Promise.all([first.unlock(), next]);
    await client.status();
    await unasked.unlock();
  });

  test('a loss shows without a turn of the event loop', async (t) => {
    const lease = await newClient(t).lock('revoked');
    const { signal } = lease;
    execFileSync('sidelock', ['revoke', 'revoked']);
    while (lease.held) block(10);
    assert.equal(signal.reason.reason, 'revoked');
    assert.throws(() => lease.check(), LostError);
  });

  test('a signal cancels waits with its reason, and frees no lock', async (t) => {
    const client = newClient(t);
    const controller = new AbortController();
    const options = { signal: controller.signal };
    const warnings = t.mock.method(process, 'emitWarning');
    await client.withLock('signal', options, async (lease) => {
      const waits = Array.from({ length: 20 }, () => client.lock('signal', options).catch((reason) => reason));
      controller.abort('enough');
      assert.deepEqual(await Promise.all(waits), Array(20).fill('enough'));
      await assert.rejects(client.lock('signal', { waitMs: 300 }));
      assert(!lease.signal.aborted);
    });
    assert.equal(warnings.mock.callCount(), 0);
  });

  test("withLock gives the work's result or error, unless the lease was lost", async (t) => {
    const client = newClient(t);
    const failure = new Error('failed');
    const signal = await client.withLock('result', (lease) => lease.signal);
    assert(signal.reason instanceof NotHeldError);
    await assert.rejects(client.withLock('result', () => Promise.reject(failure)), failure);
    const losing = client.withLock('result', { maxHoldMs: 500 }, async (lease) => {
      await aborted(lease);
      throw failure;
    });
    await assert.rejects(losing, { name: 'LostError', reason: 'max_hold', cause: failure });
    await assert.rejects(client.withLock('result', { maxHoldMs: 500 }, aborted), LostError);
  });

  test('arguments in the wrong place are refused, not ignored', async (t) => {
    const client = newClient(t);
    await assert.rejects(client.withLock('misplaced', nothing, { waitMs: 0 }), /options before/);
    await assert.rejects(client.lock('misplaced', {}, nothing), /use withLock/);
    await assert.rejects(client.lock('misplaced', nothing), /use withLock/);
  });

  test('a job is done only when its work does not throw', async (t) => {
    const client = newClient(t);
    const options = { onceMs: 3_600_000 };
    await assert.rejects(client.withLock('job', options, () => assert.fail('first')), /first/);
    await client.withLock('job', options, nothing);
    await assert.rejects(client.withLock('job', options, nothing), DoneError);
  });

  test('close stops the work before it frees the lock', async (t) => {
    const [client, rival] = [newClient(t), newClient(t)];
    let closed, rivalsAttempt;
    const working = client.withLock('closing', async (lease) => {
      closed = client.close();
      await aborted(lease);
      rivalsAttempt = await rival.lock('closing', { waitMs: 300 }).catch((error) => error);
    });
    await assert.rejects(working, LostError);
    await closed;
    assert(rivalsAttempt instanceof Error);
    await assert.rejects(client.lock('closing'), CancelledError);
  });

  test('a wait and a lease keep the process alive, and an idle client does not', async (t) => {
    const client = newClient(t);
    const blocker = await client.lock('alive');
    const ended = startScript(t, `
      new Client().lock('alive', { maxHoldMs: 500 }).then((lease) => {
        lease.signal.onabort = () => lease.unlock().catch((error) => console.log(error.reason));
      });`);
    while ((await client.status()).waiting === 0) await sleep(20);
    await blocker.unlock();
    assert.equal(await ended, '0 max_hold\n');
  });

  test('reports are plain data, and leaving a watch spares the locks', async (t) => {
    const client = newClient(t);
    const lease = await client.lock('plain', { shared: true });
    for await (const { lock } of client.watch('plain')) {
      assert.deepEqual(lock, JSON.parse(JSON.stringify(lock)));
      assert.deepEqual([lock.mode, lock.holders[0].token], ['shared', lease.token]);
      break;
    }
    const { ttlMs, redis } = await client.status();
    assert.deepEqual([ttlMs, redis.state], [30_000, 'ready']);
    await lease.unlock();
  });

  test('impatient callers on a hot lock never overlap, and leave nothing', async (t) => {
    const clients = [newClient(t), newClient(t)];
    let [inside, grants, lastToken] = [0, 0, 0];
    async function work({ token }) {
      assert(++inside === 1 && token > lastToken, 'two holders, or a token that did not rise');
      lastToken = token;
      if (++grants % 3 === 0) await nextTurn();
      inside--;
    }
    async function caller(_, number) {
      for (let turn = number; grants < 3000; turn++) {
        const options = { waitMs: 3 ** (turn % 7) - 1, signal: AbortSignal.timeout(4 ** (turn % 5)) };
        await clients[number % 2].withLock('hot', options, work).catch((error) => {
          if (!['BusyError', 'UnavailableError', 'TimeoutError'].includes(error.name)) throw error;
        });
      }
    }
    await Promise.all(Array.from({ length: 32 }, caller));
    await clients[0].withLock('hot', { waitMs: 20_000 }, nothing);
  });
});
