/// <reference lib="esnext.disposable" />

import type { Lock, StatusResponse as Status } from './reports';

export type { Holder, LeaseStatus, Lock, RedisStatus, StatusResponse as Status } from './reports';

export interface ClientOptions {
  /** The path of the sidecar's socket, or `tcp://HOST:PORT`. The default is `$SIDELOCK_SOCKET`, or else sidelockd's. */
  address?: string;
  /** Names this process in reports. The default is the script's name and the process id. */
  label?: string;
}

export interface LockOptions {
  /** Limits the wait, which then ends with `BusyError` or `UnavailableError`. 0 tries once. The default is no limit. */
  waitMs?: number;
  /** Cancels the wait, which then rejects with the signal's reason. It does nothing once the lock is granted. */
  signal?: AbortSignal;
  /** Lets the lease overlap with other shared ones. */
  shared?: boolean;
  /** Admits this many holders at once. If callers of a name differ, the smallest number counts. */
  permits?: number;
  /** Calls on one client that give the same owner re-enter each other's locks. */
  owner?: string;
  /** The lease ends this long after the grant. */
  maxHoldMs?: number;
  /** The lock stays closed for this long after the grant, even if it is unlocked. */
  minHoldMs?: number;
  /** The lock stays closed for this long if its holder dies. */
  crashDelayMs?: number;
  /** Up to 1 KiB of text that `inspect` and `watch` show with the holder. */
  value?: string;
  /**
   * Makes this a job that is to succeed once in the fleet within this long of its start. Other callers wait while it
   * runs, take over if it fails, and get `DoneError` once it has succeeded.
   */
  onceMs?: number;
}

/** A granted lock. Its members need no round trip, and are right even after the event loop was blocked. */
export interface Lease extends AsyncDisposable {
  /** The fencing token: above that of every earlier conflicting grant. */
  readonly token: number;
  /** Aborts with a `LostError` when the lease is lost, or with a `NotHeldError` when it is unlocked. */
  readonly signal: AbortSignal;
  /** Once false, it stays false. */
  readonly held: boolean;
  /** How long the lease stays held with no further renewal; 0 if it is not held. */
  readonly validForMs: number;
  /** Throws `LostError` or `NotHeldError` unless the lease is held. */
  check(): void;
  /** Notes that the job of a lease with `onceMs` has succeeded, which its unlock tells the fleet. */
  markDone(): void;
  /**
   * Ends the lease, whatever the result. Rejects with `LostError` if it had lapsed, or `NotHeldError` for a second
   * unlock. `UnavailableError` means that it was valid until now, but that the lock stays closed until the sidecar is
   * back, or for a TTL. Disposing of the lease unlocks it too, and rejects only with `LostError`.
   */
  unlock(): Promise<void>;
  /**
   * Makes its owner's only exclusive lease on a lock shared, with no gap and the same token. It is also shared
   * after `UnavailableError`.
   */
  downgrade(): Promise<void>;
}

/** The state of a name, or word that the sidecar or Redis is away. */
export type WatchEvent = { lock: Lock; unavailable?: undefined } | { lock?: undefined; unavailable: UnavailableError };

/** One connection to the sidecar, made at the first call. Only waits and leases keep the process alive. */
export class Client implements AsyncDisposable {
  constructor(options?: ClientOptions);
  /**
   * Runs `work` under a lock, and unlocks when it has ended. A name is 1 to 1,024 bytes, and several are taken all or
   * none. If the lease was lost, it rejects with `LostError`, whose `cause` is any error of `work`. With `onceMs`,
   * work that does not throw has succeeded.
   */
  withLock<T>(name: string | readonly string[], options: LockOptions, work: (lease: Lease) => T): Promise<Awaited<T>>;
  withLock<T>(name: string | readonly string[], work: (lease: Lease) => T): Promise<Awaited<T>>;
  /** Takes a lock that you unlock yourself. */
  lock(name: string | readonly string[], options?: LockOptions): Promise<Lease>;
  /** All leases and waiters of this sidecar, and the state of its Redis. */
  status(): Promise<Status>;
  /** Who holds a name, anywhere in the fleet. */
  inspect(name: string): Promise<Lock>;
  /** The state of a name now, and again whenever its holders change. It goes on through outages. */
  watch(name: string, options?: { signal?: AbortSignal }): AsyncGenerator<WatchEvent, void>;
  /** Ends all waits and watches, present and future, with `CancelledError`. Leases stay held. */
  shutdown(): void;
  /**
   * Shuts down and hangs up. It first aborts the signal of any work in `withLock` and waits for that work, within its
   * grace. It also waits for up to 3 seconds for releases that the sidecar has not confirmed. Leases from `lock` that
   * are still held end as if the process had died.
   */
  close(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

/** The base of all the errors below. */
export class SidelockError extends Error {}

/** Somebody else held the lock for the whole wait. */
export class BusyError extends SidelockError {
  /** The name that was busy. */
  readonly lock: string;
  /** The identity of a pod that holds it, or whose turn it is. */
  readonly holder: string;
  /** How long that lasts unless it is renewed. */
  readonly remainingMs: number;
}

/** No answer in time, or a limit. It says nothing about the holder. */
export class UnavailableError extends SidelockError {}

/** `unspecified` means that the client was closed, or that only the unlock found out. */
export type LossReason = 'unconfirmed' | 'gone' | 'max_hold' | 'revoked' | 'unspecified';

/** The lease ended before its unlock. */
export class LostError extends SidelockError {
  readonly reason: LossReason;
  /** The time that was left to stop, when the loss was noticed. */
  readonly graceMs: number;
}

/** A job with `onceMs` has succeeded already. */
export class DoneError extends SidelockError {
  /** The name of the job's lock. */
  readonly lock: string;
  /** The identity of the pod that ran it. */
  readonly holder: string;
  /** The label of its process, if that is known. */
  readonly client: string;
  /** The time since it succeeded. */
  readonly ageMs: number;
  /** The time until it may run again. */
  readonly remainingMs: number;
}

/** The lease has been unlocked. */
export class NotHeldError extends SidelockError {}

/** The call can never succeed as it is. */
export class InvalidError extends SidelockError {}

/** The client was shut down, or a wait ended because another lease of its owner was revoked. */
export class CancelledError extends SidelockError {}
