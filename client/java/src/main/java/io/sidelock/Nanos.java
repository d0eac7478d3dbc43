package io.sidelock;

import com.google.protobuf.Duration;

/** Moments and durations in nanoseconds. They stop at NEVER, so that no sum of two overflows. */
final class Nanos {
  static final long MILLISECOND = 1_000_000;
  static final long SECOND = 1000 * MILLISECOND;
  static final long NEVER = Long.MAX_VALUE / 4;

  private Nanos() {}

  static long bounded(long nanos) {
    return Math.max(0, Math.min(nanos, NEVER));
  }

  static long of(Duration duration) {
    return of(duration.getSeconds(), duration.getNanos());
  }

  static long of(java.time.Duration duration) {
    return of(duration.getSeconds(), duration.getNano());
  }

  private static long of(long seconds, int nanos) {
    return seconds >= NEVER / SECOND ? NEVER : bounded(Math.max(seconds, -1) * SECOND + nanos);
  }

  static Duration toWire(long nanos) {
    return Duration.newBuilder()
        .setSeconds(nanos / SECOND)
        .setNanos((int) (nanos % SECOND))
        .build();
  }
}
