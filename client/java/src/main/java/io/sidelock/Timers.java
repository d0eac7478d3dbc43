package io.sidelock;

import java.util.TreeSet;
import java.util.function.LongConsumer;

/** Actions that are due at given moments. It reads no clock. */
final class Timers {
  private final TreeSet<Timer> pending = new TreeSet<>();
  private long count;

  /** One action, which is given the time when it runs. */
  final class Timer implements Comparable<Timer> {
    private final long number = count++;
    private final LongConsumer action;
    private long at = Nanos.NEVER;

    Timer(LongConsumer action) {
      this.action = action;
    }

    /** NEVER stops it. */
    void set(long moment) {
      if (at < Nanos.NEVER) {
        pending.remove(this);
      }
      at = moment;
      if (at < Nanos.NEVER) {
        pending.add(this);
      }
    }

    void setNoLaterThan(long moment) {
      if (moment < at) {
        set(moment);
      }
    }

    @Override
    public int compareTo(Timer other) {
      return at != other.at ? Long.compare(at, other.at) : Long.compare(number, other.number);
    }
  }

  long next() {
    return pending.isEmpty() ? Nanos.NEVER : pending.first().at;
  }

  void runDue(long now) {
    while (next() <= now) {
      Timer timer = pending.first();
      timer.set(Nanos.NEVER);
      timer.action.accept(now);
    }
  }
}
