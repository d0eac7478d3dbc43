package io.sidelock.shedlock;

import io.sidelock.BusyException;
import io.sidelock.Lease;
import io.sidelock.LockOptions;
import io.sidelock.LostException;
import io.sidelock.Sidelock;
import io.sidelock.UnavailableException;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.support.LockException;

/**
 * Runs ShedLock's jobs under Sidelock's locks. It needs shedlock-core on the class path.
 *
 * <p>A job is skipped only if somebody else has its lock. If that cannot be known, it fails with a
 * {@link LockException}. A job that loses its lease, as it does at lockAtMostFor, is interrupted
 * and fails likewise.
 */
public final class SidelockProvider implements LockProvider {
  private static final ThreadLocal<Job> CURRENT = new ThreadLocal<>();
  private static final Duration HOLD_MAX = Duration.ofDays(366);

  private final Sidelock client;

  /** Uses a client that the caller closes. */
  public SidelockProvider(Sidelock client) {
    this.client = Objects.requireNonNull(client);
  }

  /**
   * The lease of the job that this thread runs, for its token.
   *
   * @throws IllegalStateException outside a job
   */
  public static Lease currentLease() {
    Job job = currentJob();
    if (job == null) {
      throw new IllegalStateException("this thread runs no job under a SidelockProvider");
    }
    return job.lease;
  }

  private static Job currentJob() {
    Job job = CURRENT.get();
    while (job != null && job.isOver) { // Another thread may have unlocked it.
      job = job.outer;
    }
    return job;
  }

  @Override
  public Optional<SimpleLock> lock(LockConfiguration job) {
    // Jobs share the scheduler's threads, so the thread must not count as the owner.
    LockOptions options = LockOptions.DEFAULT.owner("").minHold(job.getLockAtLeastFor());
    if (job.getLockAtMostFor().compareTo(HOLD_MAX) <= 0) {
      options = options.maxHold(job.getLockAtMostFor());
    }
    try {
      Job started = new Job(job.getName(), client.lock(job.getName(), Duration.ZERO, options));
      CURRENT.set(started);
      started.lease.onLoss(loss -> started.interrupt());
      return Optional.of(started);
    } catch (BusyException busy) {
      return Optional.empty();
    } catch (InterruptedException interrupt) {
      Thread.currentThread().interrupt();
      throw new LockException(job.getName() + " was not run: interrupted", interrupt);
    } catch (UnavailableException outage) {
      throw new LockException(job.getName() + " was not run: " + outage.getMessage(), outage);
    }
  }

  private static final class Job implements SimpleLock {
    private final Thread thread = Thread.currentThread();
    private final Job outer = currentJob();
    private final String name;
    private final Lease lease;
    private volatile boolean isOver;
    private boolean wasInterrupted;

    Job(String name, Lease lease) {
      this.name = name;
      this.lease = lease;
    }

    synchronized void interrupt() {
      if (!isOver) {
        wasInterrupted = true;
        thread.interrupt();
      }
    }

    /** The interrupt was meant for this job alone, and not for the thread's next one. */
    private synchronized void end() {
      isOver = true;
      if (thread == Thread.currentThread()) {
        CURRENT.set(currentJob());
        if (wasInterrupted) {
          Thread.interrupted();
        }
      }
    }

    @Override
    public void unlock() {
      end();
      try {
        lease.close();
      } catch (LostException loss) {
        throw new LockException(name + " lost its lock: " + loss.getMessage(), loss);
      }
    }
  }
}
