package io.sidelock;

import java.time.Duration;

/** A lease ended before it was unlocked. */
public final class LostException extends SidelockException {
  private static final long serialVersionUID = 1;

  /** Why a lease is lost. */
  public enum Reason {
    /** No renewal was confirmed in time, by Redis or by the sidecar. */
    UNCONFIRMED,
    /** Redis no longer has the lease, or the client was closed. */
    GONE,
    /** The lease reached its {@link LockOptions#maxHold}. */
    MAX_HOLD,
    /** An operator took the lock away. */
    REVOKED
  }

  private final Reason reason;
  private final Duration stopWithin;

  LostException(Reason reason, String message, long nanosLeft) {
    super(message);
    this.reason = reason;
    this.stopWithin = Duration.ofNanos(Math.max(nanosLeft, 0));
  }

  /** Why the lease is lost. */
  public Reason reason() {
    return reason;
  }

  /** The time that was left to stop the work when this was made. */
  public Duration stopWithin() {
    return stopWithin;
  }
}
