'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const { test } = require('node:test');

const { connectOptions, resolveAddress } = require('../lib/address.js');
const { clockOf } = require('../lib/clock.js');
const { BusyError, InvalidError } = require('../lib/errors.js');
const { termsOf } = require('../lib/terms.js');

test('addresses as people type them', () => {
  const resolve = (given) => resolveAddress(given, { SIDELOCK_SOCKET: ' unix:///from/env\n' });
  for (const [given, path] of [[undefined, '/from/env'], [' ', '/from/env'], [' UNIX:/a ', '/a'], ['d/a:1', 'd/a:1']]) {
    assert.equal(resolve(given).path, path);
  }
  assert.deepEqual(resolve('tcp://localhost:7479'), { host: 'localhost', port: 7479 });
  assert.deepEqual(resolve('TCP://[::1]:7479/'), { host: '::1', port: 7479 });
  for (const given of ['tcp://a', 'tcp://a:70000', 'a:7479', 'http://a:7479', '"/a"', 'a'.repeat(108)]) {
    assert.throws(() => resolve(given), InvalidError, given);
  }
});

test('the per-user socket must be private', (t) => {
  const folder = fs.mkdtempSync(`${os.tmpdir()}/sidelock-test-`);
  t.after(() => fs.rmSync(folder, { recursive: true }));
  const path = `${folder}/s`;
  fs.writeFileSync(path, '');
  t.mock.method(fs, 'existsSync', () => false);
  assert.deepEqual(connectOptions({ path, perUser: true }), { path });
  fs.chmodSync(folder, 0o777);
  assert.throws(() => connectOptions({ path, perUser: true }), /another user/);
});

for (const hasUptime of [true, false]) {
  test(`the clock counts a suspend, ${hasUptime ? 'with' : 'without'} the uptime`, () => {
    let [monotonic, wall, uptime] = [0, 5e9, 7e6];
    const clock = clockOf(() => monotonic, () => wall, hasUptime ? () => uptime : undefined);
    const after = (running, asleep, step) => {
      monotonic += running;
      uptime += running + asleep;
      wall += running + asleep + step;
      return clock();
    };
    assert.equal(after(10, 0, 0), 10);
    assert.equal(after(0, 1000, 0), 1010);
    assert.equal(after(10, 0, -5000), 1020);
    assert.equal(after(0, 1000, 0), 2020);
    assert.equal(after(0, 0, 5000), hasUptime ? 2020 : 7020);
  });
}

test('bad input is refused with no sidecar', () => {
  for (const name of ['', '\ud800', 'a\0', 42, undefined, [], ['a', null], Array(65).fill('a')]) {
    assert.throws(() => termsOf(name, {}), InvalidError);
  }
  for (const options of [
    null, 2000, { wait: 2 }, { waitMs: '2' }, { waitMs: NaN }, { waitMs: null }, { permits: 0 }, { permits: 1.5 },
    { shared: 'no' }, { owner: {} }, { value: 'v'.repeat(5 << 20) }, { onceMs: -1 }, { signal: new AbortController() },
  ]) {
    assert.throws(() => termsOf('a', options), InvalidError);
  }
});

test("another program's text cannot steer a terminal", () => {
  assert.match(new BusyError('\x1b', '\u202e', 0).message, /^"\\x1b" is held by \\u202e,/);
});
