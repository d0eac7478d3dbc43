package io.sidelock;

import io.sidelock.v1.Done;
import java.time.Duration;

/** A job with {@link LockOptions#once} has succeeded already, and need not be run. */
public final class DoneException extends SidelockException {
  private static final long serialVersionUID = 1;
  private final Done done;

  DoneException(Done done) {
    super('"' + done.getName() + "\" was done by " + done.getHolder());
    this.done = done;
  }

  /** The identity of the pod that ran the job. */
  public String holder() {
    return done.getHolder();
  }

  /** The label of the client that ran it, or "". */
  public String client() {
    return done.getClient();
  }

  /** The time since it succeeded. */
  public Duration age() {
    return Duration.ofNanos(Nanos.of(done.getAge()));
  }

  /** The time until it may run again. */
  public Duration remaining() {
    return Duration.ofNanos(Nanos.of(done.getRemaining()));
  }
}
