// Generated from locks.proto by generate.js. Do not edit.
export interface OpenSessionResponse {
  opened?: Session;
  heartbeat?: Heartbeat;
  lost?: Loss;
  successor?: Successor;
}
export interface AcquireResponse {
  lease?: Lease;
  busy?: Busy;
  done?: Done;
}
export interface ReleaseResponse {
  result: number;
  holdCount: number;
}
export interface Session {
  sessionId: string;
  ttl?: Duration;
  askedAtBoottimeNanos: import('protobufjs').Long;
  apiLevel: number;
}
export interface Heartbeat {
  validity?: Validity;
  number: import('protobufjs').Long;
}
export interface Loss {
  leaseId: import('protobufjs').Long;
  reason: number;
  message: string;
  grace?: Duration;
  endsAtBoottimeNanos: import('protobufjs').Long;
}
export interface Successor {
  leaseId: import('protobufjs').Long;
  token: import('protobufjs').Long;
  afterLeaseId: import('protobufjs').Long;
  untilBoottimeNanos: import('protobufjs').Long;
  owner: string;
}
export interface Lease {
  leaseId: import('protobufjs').Long;
  token: import('protobufjs').Long;
  holdCount: number;
  validity?: Validity;
  limit?: Validity;
  receipt: Uint8Array;
  afterHeartbeat: import('protobufjs').Long;
  askedAtBoottimeNanos: import('protobufjs').Long;
  handOverTime?: Duration;
}
export interface Busy {
  name: string;
  holder: string;
  remainingTtl?: Duration;
}
export interface Done {
  name: string;
  holder: string;
  client: string;
  age?: Duration;
  remaining?: Duration;
}
export interface Duration {
  seconds: import('protobufjs').Long;
  nanos: number;
}
export interface Validity {
  heldFor?: Duration;
  heldUntilBoottimeNanos: import('protobufjs').Long;
  grace?: Duration;
}
