// Drives a session with random calls, and with a peer that says random things.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { Writer } = require('protobufjs/light');

const { Session } = require('../lib/session.js');
const { termsOf } = require('../lib/terms.js');
const { Code, durationOf, methods } = require('../lib/wire.js');

class Chaos {
  session = new Session('test');
  now = 3_600_000;
  lead = 0;
  promised = 0; // the latest deadline that the peer has given
  leases = [];
  pending = new Set();
  wasValid = new Map();

  constructor(seed) {
    this.seed = seed;
    this.session.lastStream = 2 ** 30 - 41; // The ids wrap around.
  }

  roll(sides) {
    this.seed = (this.seed * 48271) % 2147483647;
    return Math.floor(this.seed / 256) % sides;
  }

  pick(...choices) {
    return choices[this.roll(choices.length)];
  }

  expectEnd(within) {
    const call = { by: this.now + within };
    this.pending.add(call);
    return () => assert(this.pending.delete(call), 'a call ended twice');
  }

  theirs(offset) {
    return (this.now + this.lead + offset) * 1e6;
  }

  deliver(type, stream, data) {
    const frame = Buffer.concat([Buffer.alloc(10), Buffer.from(data)]);
    frame.writeUInt32BE(data.length, 0);
    frame.writeUInt32BE(stream, 4);
    frame[8] = type;
    const cut = this.roll(frame.length);
    this.session.receive(frame.subarray(0, cut), this.now);
    this.session.receive(frame.subarray(cut), this.now);
  }

  tell(event) {
    this.deliver(3, 1, methods.OpenSession.response.encode(event).finish());
  }

  validity() {
    const [heldFor, age] = [this.pick(1000, 3000), this.pick(0, 0, 0, 2000)];
    this.promised = Math.max(this.promised, this.now - age + heldFor);
    return { heldFor: durationOf(heldFor), grace: durationOf(200), heldUntilBoottimeNanos: this.theirs(heldFor - age) };
  }

  answer() {
    const { out } = this.session;
    const [request] = out.splice(Math.max(out.length - 1 - this.roll(4), 0), 1);
    const stream = request?.readUInt32BE(4) ?? 1;
    if (stream === 1) return;
    if (this.roll(5) === 0) return this.deliver(2, stream, [0x0a, 2, 0x08, this.pick(...Object.values(Code))]);
    const asker = this.leases.find((lease) => lease.stream === stream);
    const lease = asker && {
      token: Math.max(asker.token, 7), validity: this.validity(), askedAtBoottimeNanos: this.theirs(0),
      handOverTime: durationOf(20),
    };
    const payload = methods[asker ? 'Acquire' : 'Release'].response.encode({ lease, result: 1 + this.roll(4) });
    this.deliver(2, stream, Writer.create().uint32(0x12).bytes(payload.finish()).finish());
  }

  peerActs(some) {
    const roll = this.roll(40);
    if (this.session.link === 'closed') return;
    if (this.session.link === 'opening') {
      this.lead = this.pick(0, 3_600_000, -60_000);
      this.tell({ opened: { apiLevel: 2, askedAtBoottimeNanos: this.theirs(0) } });
    } else if (roll === 1) this.deliver(3, 1, [0x1a, 0x7f]);
    else if (roll < 4) {
      this.tell({ lost: { leaseId: some.id, grace: durationOf(50), endsAtBoottimeNanos: this.theirs(50) } });
    } else if (roll < 8) this.tell({ heartbeat: { validity: this.validity() } });
    else if (roll < 16) {
      const successor = { afterLeaseId: some.id, leaseId: this.leases.at(-1).id, token: some.token + 1 };
      this.tell({ successor: { ...successor, untilBoottimeNanos: this.theirs(1000) } });
    } else this.answer();
  }

  lock() {
    const options = { waitMs: this.pick(0, 100, 2000), owner: this.pick('', 'me'), shared: this.pick(true, false) };
    const complete = this.expectEnd(Math.max(options.waitMs + 500, 1500));
    this.leases.push(this.session.lock(termsOf(this.pick('a', 'b'), options), this.now, complete, this.now));
  }

  /** Lets time go by, with a tick wherever the session asked for one. */
  pass(span) {
    const { session } = this;
    const end = this.now + span;
    while (session.due <= end) session.tick((this.now = Math.max(this.now, session.due)));
    this.now = end;
  }

  check() {
    for (const { by } of this.pending) assert(this.now <= by + 1, 'a call did not end on time');
    for (const lease of this.leases.filter(({ state }) => state !== 'waiting')) {
      if (lease.state === 'held') {
        assert(lease.deadline <= this.promised + 0.001, 'a lease lasts longer than it was promised');
        assert(lease.deadline + 1 >= this.now, 'the end of a lease went unannounced');
        assert(this.wasValid.get(lease) !== false, 'a lease became valid again');
      }
      this.wasValid.set(lease, lease.state === 'held');
    }
  }

  step() {
    const some = this.leases[Math.max(0, this.leases.length - 1 - this.roll(4))];
    const isWaiting = some.state === 'waiting';
    const { session } = this;
    if (this.roll(100) === 0 && session.link !== 'closed') session.disconnect('gone', false, this.now);
    const { link, connections } = session;
    const roll = this.roll(20);
    if (roll < 3) this.lock();
    else if (roll < 5 && !isWaiting) this.session.unlock(some, this.expectEnd(1500), this.now);
    else if (roll === 5 && !isWaiting) this.session.downgrade(some, this.expectEnd(1500), this.now);
    else if (roll === 6 && isWaiting) this.session.giveBack(some, this.now);
    else if (roll < 9) this.pass(this.pick(1, 30, 700));
    else this.peerActs(some);
    const hungUp = link !== 'closed' && (session.link === 'closed' || session.connections !== connections);
    assert(!hungUp || !this.leases.some((lease) => lease.inUse), 'it hung up on a lease that is in use');
    this.check();
  }
}

test('whatever the peer says, calls end on time and nothing remains', () => {
  let handOvers = 0;
  for (let seed = 1; seed <= 300; seed++) {
    const chaos = new Chaos(seed);
    try {
      chaos.lock();
      for (let step = 0; step < 300; step++) chaos.step();
      chaos.pass(60_000);
      chaos.check();
      assert.deepEqual([chaos.session.isBusy, chaos.session.due], [false, Infinity]);
    } catch (cause) {
      throw new Error(`seed ${seed}: ${cause.message}`, { cause });
    }
    handOvers += chaos.leases.filter((lease) => lease.token > 7).length;
  }
  assert(handOvers > 0, 'no run passed a lock on');
});
