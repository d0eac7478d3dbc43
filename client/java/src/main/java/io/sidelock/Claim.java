package io.sidelock;

import com.google.protobuf.ByteString;
import io.sidelock.SidecarClock.Deadline;
import io.sidelock.v1.AcquireRequest;
import io.sidelock.v1.Mode;
import io.sidelock.v1.Successor;
import java.util.ArrayList;
import java.util.List;

/** What a Session knows of one lease, from the request until nothing is left to do for it. */
final class Claim {
  enum State {
    WAITING,
    HELD,
    /** The application is stopping. */
    LOST,
    /** It is lost and released, but the application has not unlocked it yet. */
    SPENT,
    /** Its release is unconfirmed, and may have to be repeated. */
    UNLOCKED,
    OVER
  }

  final AcquireRequest terms;
  final Outcome granted = new Outcome(Thread.currentThread());
  final List<Runnable> lossListeners = new ArrayList<>();

  State state = State.WAITING;
  long id;
  Timers.Timer timer;
  long waitEndsAt;
  long giveUpAt;

  /** The stream of its unanswered Acquire, or 0. */
  int stream;

  /** The present session has been sent its id, and no Release for it. */
  boolean isKnown;

  /** The present session has yet to be sent its Acquire, or needs it again. */
  boolean isDue = true;

  /** The present session has granted it, so that session's heartbeats extend it. */
  boolean isConfirmed;

  long token;
  long grantNumber;
  ByteString receipt;
  Deadline validity = Deadline.PAST;
  Deadline limit = Deadline.ENDLESS;
  long handOverUntil;
  Successor successor;

  boolean isDowngraded;
  boolean hasSucceeded;
  boolean wasReceived;
  LostException.Reason loss;
  String lossMessage;

  Claim(AcquireRequest terms) {
    this.terms = terms;
  }

  /** The application may be at work under it. */
  boolean isInUse() {
    return state == State.HELD || state == State.LOST;
  }

  boolean isUnlocked() {
    return state == State.UNLOCKED || state == State.OVER;
  }

  boolean askedExclusive() {
    return terms.getMode() != Mode.MODE_SHARED && terms.getPermits() == 0;
  }

  boolean isExclusive() {
    return askedExclusive() && !isDowngraded;
  }

  long heldUntil() {
    return Math.min(validity.until(), limit.until());
  }

  LostException lostException(long now) {
    return new LostException(loss, lossMessage, validity.endsAt() - now);
  }
}
