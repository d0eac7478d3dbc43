package io.sidelock;

import io.sidelock.v1.Busy;
import java.time.Duration;

/** The wait ended while somebody else held the lock. */
public final class BusyException extends SidelockException {
  private static final long serialVersionUID = 1;
  private final Busy busy;

  BusyException(Busy busy) {
    super('"' + busy.getName() + "\" is held by " + busy.getHolder());
    this.busy = busy;
  }

  /** The name that was busy. */
  public String name() {
    return busy.getName();
  }

  /** The identity of a pod that holds it, or whose turn it is. */
  public String holder() {
    return busy.getHolder();
  }

  /** How long that holder's lease lasts unless it is renewed. */
  public Duration remaining() {
    return Duration.ofNanos(Nanos.of(busy.getRemainingTtl()));
  }
}
