// The rules of docs/clients.md, whose numbers the comments cite. No I/O, and the time is an argument.
'use strict';

const {
  BusyError, CancelledError, DoneError, InvalidError, LostError, NotHeldError, UnavailableError,
} = require('./errors.js');
const { OwnerIndex } = require('./owners.js');
const { millisecondsOf, numberOf } = require('./plain.js');
const wire = require('./wire.js');

const { Code, EVENT_STREAM } = wire;

/** @import * as pb from '../types/wire' */
/** @import { LossReason } from '../types' */
/** @import { Frame, Method } from './wire.js' */
/** @typedef {(error?: Error, response?: any) => void} Complete Ends a call. It must not call the session. */
/** @typedef {{method: Method, giveUpAt: number, lease?: Lease, complete?: Complete}} Call */
/** @typedef {{until: number, endsAt: number, asSent?: import('protobufjs').Long}} Validity */

const ANSWER_SLACK_MS = 500;
const ANSWER_PATIENCE_MS = 1500;
const REST_MS = 50;
const BACK_OFF_MIN_MS = 5;
const BACK_OFF_MAX_MS = 250;
/** A socket may be forbidden for a moment while a sidecar starts. */
const FORBIDDEN_PATIENCE_MS = 1000;
/** A tick visits every lease, so ticks are kept this far apart for each of them. */
const TICK_SPACING_MS = 0.0005;

const MODE_SHARED = 2;
const [RELEASED, CANCELLED] = [1, 4];
/** @type {LossReason[]} */
const LOSS_REASONS = ['unspecified', 'unconfirmed', 'gone', 'max_hold', 'revoked'];

const OLD = 'the sidecar is of version 0.1, and this package needs 0.2 or later; upgrade sidelockd';
const RAN_OUT = 'the grant had run out when it arrived; this process may have been paused';
const UNRENEWED = 'the lease ran out with no renewal: the sidecar is gone, frozen or cut off from Redis';
const CLOSED = 'the client was closed';

/** @type {Validity} */
const NONE = { until: -Infinity, endsAt: -Infinity };
/** @type {Validity} */
const ENDLESS = { until: Infinity, endsAt: Infinity };

/** @type {(a: Validity, b: Validity) => Validity} */
const later = (a, b) => (b.until > a.until ? b : a);
/** @type {(a: Validity, limit: Validity) => Validity} */
const within = (a, limit) =>
  ({ until: Math.min(a.until, limit.until), endsAt: Math.min(a.endsAt, limit.endsAt), asSent: a.asSent });
/** @param {pb.Duration | undefined} duration */
const span = (duration) => Math.max(millisecondsOf(duration), 0);
/** @param {import('protobufjs').Long} nanos */
const moment = (nanos) => numberOf(nanos) / 1e6;

class Lease {
  /**
   * A lease that is `stopping` is lost, and within its grace. One that is `spent` has then been let go, but not
   * unlocked. One that is `unlocked` is kept so that its release can be repeated.
   * @type {'waiting' | 'held' | 'stopping' | 'spent' | 'unlocked' | 'over'}
   */
  state = 'waiting';
  stream = 0; // of its unanswered Acquire
  known = false; // This session has been sent its Acquire.
  confirmed = false; // This session has granted it, so heartbeats extend it.
  taken = false; // The application has received it.
  scoped = false; // withLock is running work under it.
  askedAt = 0;
  askAgainAt = 0;
  handOverUntil = 0;
  token = 0;
  /** @type {Uint8Array | undefined} */
  receipt;
  validity = NONE;
  limit = ENDLESS;
  /** @type {pb.Successor | undefined} */
  offer;
  downgraded = false;
  downgradeStream = 0; // of a Downgrade that waits for the lease to be confirmed
  succeeded = false;
  /** @type {LostError | undefined} */
  loss;
  /** @type {AbortController | undefined} */
  controller;

  /**
   * @param {import('./terms.js').Terms} terms @param {number} id @param {number} startedAt @param {Complete} complete
   */
  constructor(terms, id, startedAt, complete) {
    this.terms = terms;
    this.id = id;
    this.order = id; // of its lock call, and then of its unlock
    this.complete = complete;
    this.waitEndsAt = startedAt + terms.waitMs;
    this.giveUpAt = Math.max(this.waitEndsAt + ANSWER_SLACK_MS, startedAt + ANSWER_PATIENCE_MS);
    this.ownedNames = terms.owner ? terms.names.map((name) => `${terms.owner}\0${name}`) : undefined;
  }

  get deadline() {
    return Math.min(this.validity.until, this.limit.until);
  }

  get inUse() {
    return this.state === 'held' || this.state === 'stopping';
  }

  get askedExclusive() {
    return !this.terms.shared && !this.terms.permits;
  }
}

/**
 * After each method, the owner makes the connection match `link` and `connections`, sends `out`, announces
 * `losses`, and arranges for tick to be called at `due`.
 */
class Session {
  /**
   * A link that is `distrusted` has sent a malformed frame, and stays up only to keep the locks closed.
   * @type {'closed' | 'opening' | 'open' | 'distrusted'}
   */
  link = 'closed';
  connections = 0;
  /** @type {Buffer[]} */
  out = [];
  /** @type {Lease[]} */
  losses = [];
  due = Infinity;

  #label;
  #id = '';
  #lead = 0;
  #fault = ''; // why the link is down
  #frames = new wire.FrameReader();
  #openedAt = 0;
  #connectAt = 0;
  #forbiddenSince = Infinity;
  #backOff = BACK_OFF_MIN_MS;
  /** @type {Map<number, Lease>} */
  #leases = new Map();
  #unlockedCount = 0;
  #owned = new OwnerIndex();
  #stopping = new OwnerIndex(); // those of them that are in that state
  #leavesOut = false; // A lease was lost before this session could be sent it.
  /** @type {Map<number, Call>} */
  #calls = new Map();
  #lastNumber = 0;
  lastStream = EVENT_STREAM;

  /** @param {string} label */
  constructor(label) {
    this.#label = label;
  }

  /** Whether the application has a wait, a lease or a call. */
  get isBusy() {
    return this.#calls.size > 0 || this.#leases.size > this.#unlockedCount;
  }

  get #isDown() {
    return this.link === 'closed' || this.link === 'distrusted';
  }

  /** @param {number} at */
  #schedule(at) {
    if (at < this.due) this.due = at;
  }

  // ---- The application's calls ----

  /**
   * @param {import('./terms.js').Terms} terms @param {number} startedAt @param {Complete} complete @param {number} now
   */
  lock(terms, startedAt, complete, now) {
    const lease = new Lease(terms, ++this.#lastNumber, startedAt, complete);
    this.#leases.set(lease.id, lease);
    this.#owned.add(lease);
    if (this.link === 'open') this.#ask(lease, now);
    else if (this.link === 'closed' && this.#connectAt > now && this.#connectAt < lease.waitEndsAt) {
      this.#schedule(this.#connectAt);
    } else if (this.link === 'closed') this.#connect(now);
    this.#review(lease, now);
    return lease;
  }

  /** Ends a lease or a wait under which no work was done. @param {Lease} lease @param {number} now */
  giveBack(lease, now) {
    if (lease.state === 'waiting') this.#endWait(lease, undefined, now);
    else if (lease.inUse) this.unlock(lease, () => {}, now);
  }

  /** @param {Lease} lease @param {number} now */
  isValid(lease, now) {
    if (lease.state === 'held' && lease.deadline <= now) {
      if (lease.limit.until > lease.validity.until) this.#lose(lease, 'unconfirmed', UNRENEWED, Infinity, now);
      else this.#lose(lease, 'max_hold', 'the lease reached its max_hold', Infinity, now);
    }
    return lease.state === 'held';
  }

  /** Why a lease is not valid. @param {Lease} lease */
  errorOf(lease) {
    const isLost = lease.state === 'stopping' || lease.state === 'spent';
    return (isLost && lease.loss) || new NotHeldError('the lease has been unlocked');
  }

  /** @param {Lease} lease @param {Complete} complete @param {number} now */
  unlock(lease, complete, now) {
    if (!this.isValid(lease, now)) return this.#unlockLapsed(lease, complete, now);
    const heir = this.#heirOf(lease, now);
    if (heir) {
      this.#handOver(lease, heir, now);
      return complete();
    }
    lease.state = 'unlocked';
    lease.order = ++this.#lastNumber;
    lease.askAgainAt = 0;
    this.#unlockedCount++;
    this.#schedule(lease.deadline);
    if (this.link === 'open' && !lease.confirmed && !lease.stream && !this.#hasStoppingTwin(lease)) {
      this.#ask(lease, now);
    }
    if (!lease.known) {
      const effect = 'the lease is over, but the lock stays closed until the sidecar is back, or for a TTL';
      return complete(new UnavailableError(`${effect}: ${this.#fault}`));
    }
    this.#release(lease, undefined, complete, now);
    if (now <= lease.handOverUntil) this.#forget(lease, 'over'); // Rule 21.
  }

  /** @param {Lease} lease @param {Complete} complete @param {number} now */
  #unlockLapsed(lease, complete, now) {
    const error = this.errorOf(lease);
    const awaitsAnswer = lease.state === 'stopping' && lease.known;
    if (error === lease.loss) this.#forget(lease, 'over');
    if (awaitsAnswer) this.#release(lease, undefined, complete, now);
    else complete(error);
  }

  /** @param {Lease} lease @param {Complete} complete @param {number} now */
  downgrade(lease, complete, now) {
    if (!this.isValid(lease, now)) return complete(this.errorOf(lease));
    if (lease.terms.permits || lease.terms.once) {
      return complete(new InvalidError('a permit, or a lease with onceMs, cannot be downgraded'));
    }
    if (this.#hasExclusiveTwin(lease)) {
      return complete(new InvalidError('its owner has another exclusive lease on the lock; unlock that first'));
    }
    lease.downgraded = true;
    lease.downgradeStream = this.#expect('Downgrade', now + ANSWER_PATIENCE_MS, lease, complete);
    if (this.link !== 'open') this.#abandon(lease.downgradeStream, this.#fault, now);
    else if (lease.confirmed) this.#sendDowngrade(lease);
  }

  /**
   * Makes a call that needs no session, so it does not wait for the opening.
   * @param {Method} method @param {object} request @param {Complete} complete @param {number} now
   */
  report(method, request, complete, now) {
    if (this.link === 'distrusted') return complete(new UnavailableError(this.#fault));
    if (this.link === 'closed') this.#connect(now);
    this.#send(this.#expect(method, now + ANSWER_PATIENCE_MS, undefined, complete), method, request);
  }

  /** @param {Error} error @param {number} now */
  endWaits(error, now) {
    for (const lease of this.#leases.values()) {
      if (lease.state === 'waiting') this.#endWait(lease, error, now);
    }
  }

  /** Tells the chosen holders that the client is closing. @param {(lease: Lease) => boolean} isChosen */
  stopWork(isChosen, /** @type {number} */ now) {
    for (const lease of this.#leases.values()) {
      if (isChosen(lease)) this.#loseWithGrace(lease, 'unspecified', CLOSED, now);
    }
  }

  /** Whether hanging up now would cut work short, or come before a caller has given back its grant. */
  get isWorking() {
    return [...this.#leases.values()].some((lease) => lease.inUse && (lease.scoped || !lease.taken));
  }

  /** Whether hanging up now would leave a release unconfirmed. */
  get isReleasing() {
    return (
      [...this.#leases.values()].some((lease) => lease.state === 'unlocked' && !lease.known) ||
      [...this.#calls.values()].some((call) => call.method === 'Release')
    );
  }

  /** Ends the remaining leases without a release, as the death of the process would. @param {number} now */
  close(now) {
    this.stopWork(() => true, now);
    for (const lease of this.#leases.values()) this.#forget(lease, lease.state === 'stopping' ? 'spent' : 'over');
    this.disconnect(CLOSED, false, now);
  }

  // ---- Leases ----

  /** @param {Lease} lease */
  #hasExclusiveTwin(lease) {
    return this.#owned.hasTwin(lease, (twin) => twin.inUse && twin.askedExclusive && !twin.downgraded);
  }

  /** @param {Lease} lease */
  #hasStoppingTwin(lease) {
    return this.#stopping.hasTwin(lease, (twin) => !twin.known);
  }

  /** @param {Lease} lease */
  #hasUnknownTwin(lease) {
    return this.#leavesOut && this.#owned.hasTwin(lease, (twin) => twin.inUse && !twin.known);
  }

  /**
   * A re-entry may have been granted before the sidecar heard of the downgrade. Readers must then stay out.
   * @param {Lease} lease
   */
  #admitsReaders(lease) {
    return lease.downgraded && !this.#hasExclusiveTwin(lease);
  }

  /** @param {Lease} lease @param {'spent' | 'over'} state */
  #forget(lease, state) {
    if (lease.state === 'unlocked') this.#unlockedCount--;
    lease.state = state;
    this.#dropAcquire(lease);
    this.#leases.delete(lease.id);
    this.#owned.remove(lease);
    this.#stopping.remove(lease);
  }

  /**
   * @param {Lease} lease @param {LossReason} reason @param {string} message @param {number} endsAt @param {number} now
   */
  #lose(lease, reason, message, endsAt, now) {
    if (!lease.inUse) return;
    lease.validity = within(within(lease.validity, lease.limit), { until: now, endsAt });
    this.#schedule(lease.validity.endsAt);
    if (lease.state === 'held') {
      lease.state = 'stopping';
      this.#stopping.add(lease);
      this.#leavesOut ||= !lease.known;
      lease.loss = new LostError(message, reason, Math.max(lease.validity.endsAt - now, 0));
      this.losses.push(lease);
    }
  }

  /** @param {Lease} lease @param {LossReason} reason @param {string} message @param {number} now */
  #loseWithGrace(lease, reason, message, now) {
    if (lease.state !== 'held') return;
    this.#lose(lease, reason, message, now + lease.validity.endsAt - lease.validity.until, now);
  }

  /** Sends the one Release of a lease that is not valid, if the sidecar may have it. @param {Lease} lease */
  #letGo(lease, /** @type {number} */ now) {
    if (lease.known) this.#release(lease, undefined, undefined, now);
    lease.known = false;
  }

  /** @param {Lease} lease @param {Error | undefined} error @param {number} now */
  #endWait(lease, error, now) {
    this.#letGo(lease, now);
    this.#forget(lease, 'over');
    lease.complete(error);
  }

  /**
   * Withdraws a wait's Acquire, and asks again under a new id if there is time (rule 13).
   * @param {Lease} lease @param {string} cause @param {number} now
   */
  #waitOn(lease, cause, now) {
    if (now >= lease.waitEndsAt) return this.#endWait(lease, new UnavailableError(cause), now);
    this.#letGo(lease, now);
    this.#dropAcquire(lease);
    this.#leases.delete(lease.id);
    lease.id = ++this.#lastNumber;
    lease.offer = undefined;
    this.#leases.set(lease.id, lease);
    this.#rest(lease, now);
  }

  /** @param {Lease} lease @param {number} now */
  #rest(lease, now) {
    if (this.link !== 'open') return;
    lease.askAgainAt = Math.min(now + REST_MS, lease.state === 'waiting' ? lease.waitEndsAt : Infinity);
    this.#schedule(lease.askAgainAt);
  }

  /** The waiter to which rule 23 lets a valid lease pass its lock. @param {Lease} lease @param {number} now */
  #heirOf(lease, now) {
    const { offer } = lease;
    if (!offer || this.link !== 'open' || lease.downgraded || numberOf(offer.token) !== lease.token + 1) return;
    if (now >= moment(offer.untilBoottimeNanos) - this.#lead) return;
    if (this.#owned.hasTwin(lease, (twin) => twin.state !== 'unlocked')) return;
    const heir = this.#leases.get(numberOf(offer.leaseId));
    return heir?.state === 'waiting' && heir.stream ? heir : undefined;
  }

  /** @param {Lease} lease @param {Lease} heir @param {number} now */
  #handOver(lease, heir, now) {
    heir.state = 'held';
    heir.token = lease.token + 1;
    heir.receipt = lease.receipt;
    heir.validity = within(lease.validity, lease.limit);
    heir.handOverUntil = lease.handOverUntil;
    this.#schedule(heir.deadline);
    this.#release(lease, { leaseId: heir.id, token: heir.token, owner: heir.terms.owner }, undefined, now);
    this.#forget(lease, 'over');
    heir.complete();
  }

  // ---- Requests ----

  /** Stream ids wrap around, and a wait may outlast that. They stay within V8's small integers. */
  #unusedStream() {
    do this.lastStream = (this.lastStream + 2) % 2 ** 30;
    while (this.lastStream === EVENT_STREAM || this.#calls.has(this.lastStream));
    return this.lastStream;
  }

  /** @param {Method} method @param {number} giveUpAt @param {Lease} [lease] @param {Complete} [complete] */
  #expect(method, giveUpAt, lease, complete) {
    const stream = this.#unusedStream();
    this.#calls.set(stream, { method, giveUpAt, lease, complete });
    this.#schedule(giveUpAt);
    return stream;
  }

  /** @param {number} stream @param {Method} method @param {object} request */
  #send(stream, method, request) {
    this.out.push(wire.requestFrame(stream, method, request));
  }

  /** @param {Lease} lease */
  #dropAcquire(lease) {
    if (lease.stream) this.#calls.delete(lease.stream);
    lease.stream = 0;
  }

  /** Sends a lease's Acquire, which is a resume if it has been granted. @param {Lease} lease @param {number} now */
  #ask(lease, now) {
    const { names, shared, permits, owner, value, maxHold, minHold, crashDelay, once } = lease.terms;
    const { token, receipt, waitEndsAt } = lease;
    const isWait = lease.state === 'waiting';
    lease.stream = this.#expect('Acquire', Infinity, lease);
    lease.known = true;
    lease.askedAt = now;
    this.#send(lease.stream, 'Acquire', {
      sessionId: this.#id, leaseId: lease.id, names, permits, owner, value, maxHold, minHold, crashDelay, once,
      mode: shared || this.#admitsReaders(lease) ? MODE_SHARED : undefined,
      wait: isWait && waitEndsAt < Infinity ? wire.durationOf(Math.max(waitEndsAt - now, 0)) : undefined,
      resume: isWait ? undefined : { token, receipt, heldUntilBoottimeNanos: lease.validity.asSent },
    });
  }

  /**
   * @param {Lease} lease @param {object | undefined} successor @param {Complete | undefined} complete
   * @param {number} now
   */
  #release(lease, successor, complete, now) {
    const stream = this.#expect('Release', now + ANSWER_PATIENCE_MS, lease, complete);
    this.#send(stream, 'Release', {
      sessionId: this.#id, leaseId: lease.id, successor,
      neverReceived: !lease.taken || undefined,
      keepClosed: this.#hasUnknownTwin(lease) || undefined,
      succeeded: (lease.succeeded && !lease.loss) || undefined,
    });
    if (this.link !== 'open') this.#abandon(stream, this.#fault, now);
  }

  /** @param {Lease} lease */
  #sendDowngrade(lease) {
    this.#send(lease.downgradeStream || this.#unusedStream(), 'Downgrade', { sessionId: this.#id, leaseId: lease.id });
    lease.downgradeStream = 0;
  }

  /** Follows rules 16 to 22. @param {Lease[]} leases @param {number} now */
  #askInOrder(leases, now) {
    /** @type {Lease[][]} */
    const [others, unlocked, waiting] = [[], [], []];
    for (const lease of leases.sort((a, b) => a.order - b.order)) {
      const isHeld = lease.state === 'held';
      if (lease.state === 'waiting') waiting.push(lease);
      else if (isHeld && lease.askedExclusive && !this.#admitsReaders(lease)) this.#ask(lease, now);
      else if (!this.#hasStoppingTwin(lease)) (isHeld ? others : unlocked).push(lease);
      else if (isHeld) this.#rest(lease, now);
      else this.#forget(lease, 'over');
    }
    for (const lease of [...others, ...unlocked.reverse()]) this.#ask(lease, now);
    for (const lease of unlocked) this.#release(lease, undefined, undefined, now);
    for (const lease of waiting) this.#ask(lease, now);
  }

  // ---- Time ----

  /** Does what has come due for a lease, and schedules what comes next. @param {Lease} lease @param {number} now */
  #review(lease, now) {
    if (lease.state === 'waiting') {
      const endsAt = this.#isDown ? lease.waitEndsAt : lease.giveUpAt;
      if (now < endsAt) this.#schedule(endsAt);
      else this.#endWait(lease, new UnavailableError(this.#isDown ? this.#fault : wire.SILENT), now);
    } else if (lease.state === 'unlocked' && now >= lease.deadline) this.#forget(lease, 'over');
    else if (lease.state === 'unlocked' || this.isValid(lease, now)) this.#schedule(lease.deadline);
    else if (now < lease.validity.endsAt) this.#schedule(lease.validity.endsAt);
    else {
      this.#letGo(lease, now);
      this.#forget(lease, 'spent');
    }
  }

  /** @param {number} now */
  tick(now) {
    this.due = Infinity;
    for (const [stream, { giveUpAt }] of this.#calls) {
      if (now >= giveUpAt) this.#abandon(stream, wire.SILENT, now);
      else this.#schedule(giveUpAt);
    }
    const toAsk = [];
    let inUse = false;
    let needsLink = false;
    for (const lease of this.#leases.values()) {
      this.#review(lease, now);
      const { state } = lease;
      inUse ||= lease.inUse;
      if (state === 'waiting' || (state === 'held' && !lease.confirmed) || (state === 'unlocked' && !lease.known)) {
        needsLink = true;
        if (lease.askAgainAt > now) this.#schedule(lease.askAgainAt);
        else if (!lease.stream && this.link === 'open') toAsk.push(lease);
      }
    }
    this.#askInOrder(toAsk, now);
    if (this.link === 'distrusted') {
      if (inUse) this.#schedule(now + REST_MS);
      else this.disconnect(this.#fault, false, now);
    } else if (this.link === 'closed' && needsLink) {
      if (now < this.#connectAt) this.#schedule(this.#connectAt);
      else this.#connect(now);
    }
    this.due = Math.max(this.due, now + TICK_SPACING_MS * this.#leases.size);
  }

  // ---- The connection ----

  /** @param {number} now */
  #connect(now) {
    this.link = 'opening';
    this.connections++;
    this.out = [];
    this.#openedAt = now;
    this.#frames = new wire.FrameReader();
    this.#send(EVENT_STREAM, 'OpenSession', { client: this.#label, takesSuccessors: true });
  }

  /**
   * Hears that the connection has ended, or could not be made.
   * @param {string} cause @param {boolean} forbidden @param {number} now
   */
  disconnect(cause, forbidden, now) {
    this.link = 'closed';
    this.#fault = cause;
    this.#connectAt = now + this.#backOff;
    this.#backOff = Math.min(2 * this.#backOff, BACK_OFF_MAX_MS);
    for (const lease of this.#leases.values()) {
      lease.known = lease.confirmed = false;
      lease.offer = undefined;
      lease.askAgainAt = 0;
    }
    this.#abandonAll(now);
    this.#forbiddenSince = forbidden ? Math.min(this.#forbiddenSince, now) : Infinity;
    if (now - this.#forbiddenSince > FORBIDDEN_PATIENCE_MS) this.endWaits(new UnavailableError(cause), now);
    this.tick(now);
  }

  /** Follows rule 2. @param {number} now */
  #distrust(now) {
    if (this.link === 'opening') return this.disconnect(wire.MALFORMED, false, now);
    this.link = 'distrusted';
    this.#fault = wire.MALFORMED;
    this.#abandonAll(now);
    this.tick(now);
  }

  /** @param {number} now */
  #abandonAll(now) {
    for (const stream of this.#calls.keys()) this.#abandon(stream, this.#fault, now);
  }

  /** Ends a call that will get no answer. @param {number} stream @param {string} cause @param {number} now */
  #abandon(stream, cause, now) {
    const { method, lease } = this.#calls.get(stream) ?? {};
    if (method === 'Acquire' && lease?.state === 'waiting') return this.#waitOn(lease, cause, now);
    if (method === 'Release') cause = `the lease is over, but the lock may stay closed for a TTL: ${cause}`;
    if (method === 'Downgrade') cause = `the lease is shared, but other holders may not be admitted yet: ${cause}`;
    this.#hearAnswer(wire.noAnswer(stream, cause), now);
  }

  // ---- What the sidecar says ----

  /** @param {Buffer} chunk @param {number} now */
  receive(chunk, now) {
    if (this.#isDown) return;
    const frames = this.#frames;
    frames.add(chunk);
    while (!this.#isDown && frames === this.#frames) {
      const frame = frames.next();
      if (frame === 'incomplete') return;
      if (frame === 'malformed' || !this.#hear(frame, now)) this.#distrust(now);
    }
  }

  /** This and the next two return false for a malformed message. @param {Frame} frame @param {number} now */
  #hear(frame, now) {
    if (frame.stream !== EVENT_STREAM) return !frame.isAnswer || this.#hearAnswer(frame, now);
    if (!frame.isAnswer) return this.#hearEvent(wire.responseIn('OpenSession', frame), now);
    // The sidecar has let go of the session, so hanging up frees nothing.
    this.disconnect(frame.message || wire.GONE, false, now);
    return true;
  }

  /** @param {pb.OpenSessionResponse | null} event @param {number} now */
  #hearEvent(event, now) {
    if (!event || (event.opened && this.link !== 'opening')) return false;
    const { opened, heartbeat, lost, successor } = event;
    if (opened) this.#hearOpening(opened, now);
    else if (heartbeat) {
      const extension = this.#validityOf(heartbeat.validity, NONE, now);
      for (const lease of this.#leases.values()) {
        if (lease.state === 'held' && lease.confirmed) lease.validity = later(lease.validity, extension);
      }
    } else if (lost) {
      const lease = this.#leases.get(numberOf(lost.leaseId));
      const reason = LOSS_REASONS[lost.reason] ?? 'unspecified';
      const endsAt = this.#readClock(lost.endsAtBoottimeNanos, span(lost.grace), now);
      if (lease) this.#lose(lease, reason, lost.message || `the lease is lost: ${reason}`, endsAt, now);
    } else if (successor) {
      const lease = this.#leases.get(numberOf(successor.afterLeaseId));
      if (lease) lease.offer = successor;
    }
    return true;
  }

  /** @param {Frame} frame @param {number} now */
  #hearAnswer(frame, now) {
    const call = this.#calls.get(frame.stream);
    if (!call) return true;
    const { method, lease, complete } = call;
    const response = wire.responseIn(method, frame);
    if (!response || (method === 'Acquire' && !frame.code && !response.lease && !response.outcome)) return false;
    this.#calls.delete(frame.stream);
    let error = frame.code && complete ? wire.refusalIn(frame) : undefined;
    if (lease && method === 'Acquire') {
      lease.stream = 0;
      if (lease.state === 'waiting') this.#hearWait(lease, response, frame, now);
      else if (lease.state === 'held') this.#hearResume(lease, response.lease, frame, now);
    } else if (lease && method === 'Release') {
      // A release that is CANCELLED caught up with the lease's resume, which Redis has yet to confirm.
      const isFinal = !frame.code && response.result !== CANCELLED;
      if (isFinal && lease.state === 'unlocked') this.#forget(lease, 'over');
      if (isFinal && response.result !== RELEASED && complete) {
        error = new LostError('the lease was lost just before its release');
      }
      error = lease.loss ?? error;
    } else if (lease) this.#hearDowngrade(lease, frame, now);
    complete?.(error, response);
    return true;
  }

  /** @param {pb.Session} opened @param {number} now */
  #hearOpening(opened, now) {
    if (opened.apiLevel === 0) {
      this.endWaits(new UnavailableError(OLD), now);
      return this.disconnect(OLD, false, now);
    }
    this.link = 'open';
    this.#id = opened.sessionId;
    this.#leavesOut = [...this.#leases.values()].some((lease) => lease.state === 'stopping');
    this.#backOff = BACK_OFF_MIN_MS;
    this.#lead = moment(opened.askedAtBoottimeNanos) - this.#openedAt;
    this.tick(now);
  }

  /** @param {Lease} lease @param {pb.AcquireResponse} response @param {Frame} frame @param {number} now */
  #hearWait(lease, { lease: grant, busy, done }, frame, now) {
    if (grant && !frame.code) {
      if (!this.#accept(lease, grant, now)) return this.#waitOn(lease, RAN_OUT, now);
      lease.state = 'held';
      return lease.complete();
    }
    lease.known = false; // The sidecar granted nothing, so there is nothing to release.
    if (frame.code === Code.NOT_FOUND) {
      return this.#waitOn(lease, 'the sidecar ended the session; it may be stopping', now);
    }
    const refusal =
      (frame.code === Code.CANCELLED && new CancelledError(frame.message)) ||
      (busy && new BusyError(busy.name, busy.holder, span(busy.remainingTtl))) ||
      (done && new DoneError(done.name, done.holder, done.client, span(done.age), span(done.remaining)));
    this.#endWait(lease, refusal || wire.refusalIn(frame), now);
  }

  /** @param {Lease} lease @param {pb.Lease | undefined} grant @param {Frame} frame @param {number} now */
  #hearResume(lease, grant, frame, now) {
    if (frame.code === Code.ABORTED || (grant && numberOf(grant.token) !== lease.token)) {
      this.#loseWithGrace(lease, 'gone', frame.message || 'Redis no longer has the lease', now);
    } else if (!grant || !this.#accept(lease, grant, now)) this.#rest(lease, now);
    else if (this.#admitsReaders(lease)) this.#sendDowngrade(lease);
  }

  /** @param {Lease} lease @param {Frame} frame @param {number} now */
  #hearDowngrade(lease, frame, now) {
    if (lease.downgradeStream === frame.stream) lease.downgradeStream = 0;
    if (frame.code === Code.INVALID_ARGUMENT) lease.downgraded = false;
    // Heartbeats must not extend a lease that the sidecar does not have.
    if (frame.code === Code.FAILED_PRECONDITION) this.#lose(lease, 'gone', frame.message, now, now);
  }

  /** False, with the lease as it was, if the grant has run out. @param {Lease} lease @param {pb.Lease} grant */
  #accept(lease, grant, /** @type {number} */ now) {
    const readAt = moment(grant.askedAtBoottimeNanos);
    if (readAt > 0) this.#lead = Math.min(this.#lead, readAt - lease.askedAt);
    const validity = later(lease.validity, this.#validityOf(grant.validity, NONE, now));
    const limit = grant.limit ? within(lease.limit, this.#validityOf(grant.limit, ENDLESS, now)) : lease.limit;
    if (Math.min(validity.until, limit.until) <= now) return false;
    lease.token = numberOf(grant.token);
    lease.receipt = grant.receipt;
    lease.validity = validity;
    lease.limit = limit;
    lease.confirmed = true;
    lease.handOverUntil = grant.handOverTime ? now + span(grant.handOverTime) : Infinity;
    this.#schedule(lease.deadline);
    return true;
  }

  /** Converts a time that was `left` away when the sidecar sent it. @param {import('protobufjs').Long} theirs */
  #readClock(theirs, /** @type {number} */ left, /** @type {number} */ now) {
    const at = moment(theirs);
    this.#lead = Math.max(this.#lead, at - left - now);
    return at - this.#lead;
  }

  /** @param {pb.Validity | undefined} message @param {Validity} absent @param {number} now @returns {Validity} */
  #validityOf(message, absent, now) {
    if (!message) return absent;
    const until = this.#readClock(message.heldUntilBoottimeNanos, span(message.heldFor), now);
    return { until, endsAt: until + span(message.grace), asSent: message.heldUntilBoottimeNanos };
  }
}

module.exports = { ANSWER_PATIENCE_MS, BACK_OFF_MAX_MS, RAN_OUT, Lease, Session };
