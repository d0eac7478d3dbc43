package io.sidelock;

import io.sidelock.v1.AcquireRequest;
import java.util.Deque;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;

/**
 * A lock of the whole fleet as a {@link Lock}. The thread that holds it may re-enter it, and only
 * that thread may unlock it, through any of its client's objects for the same names and mode.
 *
 * <p>Each way to lock throws {@link UnavailableException} when it cannot tell who has the lock. So
 * `false` always means that somebody else does.
 */
public final class FencedLock implements Lock {
  private final Locker locker;
  private final String name;
  private final LockOptions options;
  private final List<Object> key;

  FencedLock(Locker locker, String name, LockOptions options) {
    this.locker = locker;
    this.name = name;
    this.options = options;
    AcquireRequest terms = options.toRequest(name, "");
    key = List.of(Set.copyOf(terms.getNamesList()), terms.getMode());
  }

  /** Waits through interrupts without losing its place, and keeps the interrupt status. */
  @Override
  public void lock() {
    locker.remember(key, locker.lockUninterruptibly(name, Nanos.NEVER, options));
  }

  @Override
  public void lockInterruptibly() throws InterruptedException {
    locker.remember(key, locker.lock(name, Nanos.NEVER, options));
  }

  @Override
  public boolean tryLock() {
    try {
      locker.remember(key, locker.lockUninterruptibly(name, 0, options));
      return true;
    } catch (BusyException busy) {
      return false;
    }
  }

  @Override
  public boolean tryLock(long time, TimeUnit unit) throws InterruptedException {
    try {
      locker.remember(key, locker.lock(name, Nanos.bounded(unit.toNanos(time)), options));
      return true;
    } catch (BusyException busy) {
      return false;
    }
  }

  /**
   * Closes this thread's latest lease.
   *
   * @throws IllegalMonitorStateException if this thread has not locked it
   * @throws LostException if the lease had ended before this call
   */
  @Override
  public void unlock() {
    Deque<Lease> leases = leases();
    Lease latest = leases.pop();
    if (leases.isEmpty()) {
      locker.held().remove(key);
    }
    latest.close();
  }

  /**
   * This thread's latest lease, for its token and to hear of its loss.
   *
   * @throws IllegalMonitorStateException if this thread has not locked it
   */
  public Lease lease() {
    return leases().element();
  }

  /** Whether this thread has locked it, and its lease is not lost. */
  public boolean isHeldByCurrentThread() {
    return locker.held().containsKey(key) && lease().isHeld();
  }

  /** Not supported. */
  @Override
  public Condition newCondition() {
    throw new UnsupportedOperationException("a lock of the fleet has no conditions");
  }

  private Deque<Lease> leases() {
    Deque<Lease> leases = locker.held().get(key);
    if (leases == null) {
      throw new IllegalMonitorStateException(
          SidelockException.printable("this thread has not locked \"" + name + '"'));
    }
    return leases;
  }
}
