// Generated from locks.proto by generate.js. Do not edit.
export interface StatusResponse {
  /** The sidecar's --identity. */
  identity: string;
  /** The sidecar's version. */
  version: string;
  /** The sidecar's --ttl. */
  ttlMs?: number;
  /** Its Redis. */
  redis?: RedisStatus;
  /** Open sessions. */
  sessions: number;
  /** Held leases. */
  held: number;
  /** Waiting callers. */
  waiting: number;
  /** This page. */
  leases: Array<LeaseStatus>;
  /** Empty on the last page. */
  nextPageToken: string;
}
export interface Lock {
  /** The name. */
  name: string;
  /** Unspecified when nobody holds it. */
  mode: 'unspecified' | 'exclusive' | 'shared' | 'permits';
  /** The smallest number of permits among its holders, in MODE_PERMITS. */
  permits: number;
  /** The holders, oldest first; a sample of 100, or of 64 KiB, if there are more. Empty when the lock is free. */
  holders: Array<Holder>;
  /** How many holders there are. */
  holderCount: number;
  /** The identities of the waiting pods, next first: at most 100 of them. */
  waiting: Array<string>;
  /** It is held by Redisson, not by a sidecar. */
  foreign: boolean;
  /** From Inspect: a cycle of owners who each wait for the next, beginning with a holder of this name. */
  deadlock: Array<DeadlockStep>;
}
export interface RedisStatus {
  /** Whether it can grant locks. */
  state: 'unspecified' | 'ready' | 'connecting' | 'settling' | 'unavailable';
  /** Unless it is ready: the cause and the remedy. */
  message: string;
  /** "single", "sentinel", "cluster" or "redlock". */
  topology: string;
  /** Where it is, without credentials. */
  address: string;
  /** While it settles: for how much longer, at most. */
  settlingForMs?: number;
  /** Each primary of a Cluster, each server of Redlock, or else the only primary. */
  servers: Array<ServerStatus>;
}
export interface LeaseStatus {
  /** Its names, in byte order. */
  names: Array<string>;
  /** Where it stands. */
  state: 'unspecified' | 'waiting' | 'held' | 'lost';
  /** Its mode. */
  mode: 'unspecified' | 'exclusive' | 'shared' | 'permits';
  /** Its number of permits, in MODE_PERMITS. */
  permits: number;
  /** Its owner, if it has one. */
  owner: string;
  /** The label of its session. */
  client: string;
  /** How many leases its owner has on the lock. */
  holdCount: number;
  /** Its fencing token; 0 while it waits. */
  token: number;
  /** The time since the grant, or since it began to wait. */
  ageMs?: number;
  /** How long it stays valid with no further renewal. */
  validForMs?: number;
  /** Confirmed renewals. */
  renewals: number;
  /** This sidecar's callers that wait for its first name. */
  waiters: number;
  /** The value that travels with it. */
  value: string;
}
export interface Holder {
  /** Its sidecar's --identity, or the owner field of a foreign lock. */
  identity: string;
  /** Its fencing token; 0 for a foreign holder. */
  token: number;
  /** Its hold count. A re-entry shows here some milliseconds later. */
  holdCount: number;
  /** The time since Redis granted the lock; unset for a foreign holder. */
  ageMs?: number;
  /** How long the lock stays closed unless it is renewed or released. */
  remainingTtlMs?: number;
  /** It has been revoked, and has not stopped yet. */
  revoked: boolean;
  /** It is gone, and `min_hold`, `crash_delay` or `once` keeps the lock closed. */
  gone: boolean;
  /** The value that travels with its lease; empty once it is gone. */
  value: string;
  /** The label of its session, which names its process; empty for about 20 ms after the grant. Watch does not count its arrival as a change. */
  client: string;
  /** It ran a job with `once`, which has succeeded. */
  done: boolean;
}
export interface DeadlockStep {
  /** Its sidecar's --identity. */
  identity: string;
  /** The label of its session. */
  client: string;
  /** The owner. */
  owner: string;
  /** The name that it holds, and that the step before waits for. */
  holds: string;
  /** The name that it waits for. */
  waitsFor: string;
}
export interface ServerStatus {
  /** As "host:port", or a socket's path. */
  address: string;
  /** Whether it can grant locks. */
  state: 'unspecified' | 'ready' | 'connecting' | 'settling' | 'unavailable';
  /** Unless it is ready: the cause and the remedy. */
  message: string;
}
