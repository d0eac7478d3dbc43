package io.sidelock;

import io.sidelock.v1.Validity;

/** Brings the moments of one session to this process's clock, and never makes one too late. */
final class SidecarClock {
  /** A lease is valid `until`, and its work must have stopped at `endsAt`. */
  record Deadline(long until, long endsAt, long asSent) {
    static final Deadline PAST = new Deadline(-Nanos.NEVER, -Nanos.NEVER, 0);
    static final Deadline ENDLESS = new Deadline(Nanos.NEVER, Nanos.NEVER, 0);

    Deadline orLater(Deadline other) {
      return other.until > until ? other : this;
    }

    Deadline within(Deadline other) {
      return new Deadline(Math.min(until, other.until), Math.min(endsAt, other.endsAt), asSent);
    }
  }

  private long lead = Nanos.NEVER;

  /** The sidecar read, at `readAt` on its clock, a request that was made at `askedAt` on ours. */
  void measure(long askedAt, long readAt) {
    if (readAt > 0) {
      lead = Math.min(lead, Nanos.bounded(readAt) - askedAt);
    }
  }

  long convert(long moment) {
    return Nanos.bounded(moment) - lead;
  }

  /** Converts a moment that was `left` away when it was sent. */
  long convert(long moment, long left, long now) {
    lead = Math.max(lead, Nanos.bounded(moment) - left - now);
    return convert(moment);
  }

  Deadline convert(Validity validity, long now) {
    long asSent = validity.getHeldUntilBoottimeNanos();
    if (asSent <= 0) {
      return Deadline.PAST;
    }
    long until = convert(asSent, Nanos.of(validity.getHeldFor()), now);
    return new Deadline(until, until + Nanos.of(validity.getGrace()), asSent);
  }
}
