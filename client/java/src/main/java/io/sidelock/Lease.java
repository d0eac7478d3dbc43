package io.sidelock;

import io.sidelock.Claim.State;
import java.time.Duration;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.LongConsumer;

/** A lock that has been granted. Any thread may use it. Each re-entry is a lease of its own. */
public final class Lease implements AutoCloseable {
  private final Link link;
  private final Claim claim;

  Lease(Link link, Claim claim) {
    this.link = link;
    this.claim = claim;
  }

  /** The fencing token, which is above that of every earlier conflicting grant. */
  public long token() {
    return claim.token;
  }

  /** Needs no round trip, and notices a dead or frozen sidecar. Once false, it stays false. */
  public boolean isHeld() {
    return !validFor().isZero();
  }

  /** How long the lease stays held with no further renewal, or zero if it is not held. */
  public Duration validFor() {
    return Duration.ofNanos(
        link.examine(claim, now -> claim.state == State.HELD ? claim.heldUntil() - now : 0));
  }

  /**
   * Returns only if the lease is held.
   *
   * @throws LostException if it is lost
   * @throws IllegalStateException if it has been unlocked
   */
  public void check() {
    whileHeld(now -> {});
  }

  /**
   * Calls `listener` on another thread when the lease is lost, or at once if it is lost already.
   * Stop the work, and then close the lease.
   */
  public void onLoss(Consumer<? super LostException> listener) {
    Objects.requireNonNull(listener);
    Runnable tell = () -> listener.accept(link.examine(claim, claim::lostException));
    link.run(
        now -> {
          claim.lossListeners.add(tell);
          if (claim.loss != null) {
            link.lost(claim);
          }
        });
  }

  /**
   * Notes that the job of a lease with {@link LockOptions#once} has succeeded. The unlock tells the
   * fleet. Without this, the next caller runs the job.
   *
   * @throws LostException if the lease is lost
   */
  public void markDone() {
    if (!claim.terms.hasOnce()) {
      throw new IllegalArgumentException("only a lease with the option once can be marked done");
    }
    whileHeld(now -> claim.hasSucceeded = true);
  }

  /**
   * Makes its owner's only exclusive lease on a lock shared, with no gap and the same token.
   *
   * @throws LostException if the lease is lost
   * @throws UnavailableException if it is shared, but other holders may not be admitted yet
   */
  public void downgrade() {
    Outcome outcome = new Outcome(Thread.currentThread());
    whileHeld(now -> link.session.downgrade(claim, outcome, now));
    link.await(outcome, null);
    outcome.report();
  }

  /**
   * Ends the lease, whatever it throws, and waits for up to 1.5 s for the sidecar's answer.
   *
   * @throws LostException if the lease had ended before this call
   * @throws UnavailableException if it was valid until now, but the lock may stay closed for a TTL
   * @throws IllegalStateException if it has been unlocked already
   */
  public void unlock() {
    if (!end()) {
      throw unlockedAlready();
    }
  }

  /**
   * Unlocks, unless that has been done. An unconfirmed release is only logged, as the work was
   * protected to its end.
   *
   * @throws LostException if the lease had ended before this call
   */
  @Override
  public void close() {
    try {
      end();
    } catch (UnavailableException unconfirmed) {
      System.getLogger("io.sidelock").log(System.Logger.Level.WARNING, unconfirmed.getMessage());
    }
  }

  private boolean end() {
    Outcome outcome = new Outcome(Thread.currentThread());
    boolean isFirst = link.examine(claim, now -> link.session.unlock(claim, outcome, now));
    if (isFirst) {
      link.await(outcome, null);
      outcome.report();
    }
    return isFirst;
  }

  private void whileHeld(LongConsumer action) {
    link.examine(
        claim,
        now -> {
          if (claim.state != State.HELD) {
            throw claim.isUnlocked() ? unlockedAlready() : claim.lostException(now);
          }
          action.accept(now);
          return null;
        });
  }

  private static IllegalStateException unlockedAlready() {
    return new IllegalStateException("the lease is unlocked already");
  }
}
