package io.sidelock;

import static io.sidelock.Nanos.MILLISECOND;
import static io.sidelock.Nanos.NEVER;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.ClosedSelectorException;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.nio.file.AccessDeniedException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.LongConsumer;
import java.util.function.LongFunction;

/**
 * Runs a Session on a socket, for any number of threads. Callers write their own requests, and one
 * thread, the keeper, reads the answers and runs the timers.
 */
final class Link implements Session.Port {
  private static final int BATCH = 16;
  private static final int BACKLOG_MAX = 4 << 20;
  private static final int READS_PER_TURN = 64;
  private static final long LINGER = MILLISECOND;
  private static final long FRESH_FOR = 5 * MILLISECOND;
  private static final long NAP = 250 * MILLISECOND;
  private static final long CLOSE_PATIENCE = 3000 * MILLISECOND;

  final Session session;

  /** Runs the application's callbacks, which must never hold up the keeper. */
  private final ExecutorService callbacks = threads("sidelock-loss", 16);

  private final ExecutorService dialer = threads("sidelock-connect", 1);
  private final Address address;
  private final Clock clock = new Clock();
  private final ReentrantLock mutex = new ReentrantLock();
  private final Condition turnEnded = mutex.newCondition();
  private final AtomicInteger waking = new AtomicInteger();

  private List<Thread> toWake = new ArrayList<>();
  private Selector selector;
  private Connection connection;
  private boolean isClosed;
  private long readAt;
  private long wakeAt;
  private long flushAt = NEVER;
  private int unsent;
  private volatile boolean hasUrgent;

  Link(Address address, String label) {
    this.address = address;
    session = new Session(this, label);
  }

  private static ExecutorService threads(String name, int most) {
    var pool =
        new ThreadPoolExecutor(
            most, most, 5, TimeUnit.SECONDS, new LinkedBlockingQueue<>(), job -> daemon(name, job));
    pool.allowCoreThreadTimeOut(true);
    return pool;
  }

  private static Thread daemon(String name, Runnable job) {
    Thread thread = new Thread(null, job, name, 0, false);
    thread.setDaemon(true);
    return thread;
  }

  // ---- For callers ----

  /** Gives `action` the session and the time. */
  void run(LongConsumer action) {
    mutex.lock();
    try {
      action.accept(clock.now());
    } finally {
      leave();
    }
  }

  /**
   * The same, with a claim that is up to date with the clock and with all that the sidecar said.
   */
  <T> T examine(Claim claim, LongFunction<T> action) {
    mutex.lock();
    try {
      long now = clock.now();
      // A process that was paused finds its heartbeats, or its loss, waiting in the socket.
      if (claim.state == Claim.State.HELD
          && (now - readAt > FRESH_FOR || now >= claim.heldUntil())) {
        read(now);
        now = clock.now();
      }
      session.checkClock(claim, now);
      return action.apply(now);
    } finally {
      leave();
    }
  }

  /**
   * Waits for an outcome. An interrupt runs `onInterrupt`, if there is one, which must lead to the
   * outcome. The thread's interrupt status is kept in either case.
   */
  void await(Outcome outcome, LongConsumer onInterrupt) {
    boolean wasInterrupted = false;
    while (!outcome.isComplete()) {
      LockSupport.park(this);
      if (Thread.interrupted()) {
        wasInterrupted = true;
        if (onInterrupt != null) {
          run(onInterrupt);
        }
      }
    }
    if (waking.decrementAndGet() <= 0 && hasUrgent) {
      run(now -> {});
    }
    if (wasInterrupted) {
      Thread.currentThread().interrupt();
    }
  }

  /** Rule 15. */
  void close() {
    boolean wasInterrupted = Thread.interrupted();
    run(session::shutDown);
    mutex.lock();
    try {
      long left = CLOSE_PATIENCE;
      while (!isClosed && left > 0 && isUnfinished()) {
        left = turnEnded.awaitNanos(left);
      }
    } catch (InterruptedException impatient) {
      wasInterrupted = true;
    } finally {
      session.close(clock.now());
      isClosed = true;
      Connection.closeQuietly(selector);
      leave();
    }
    if (wasInterrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private boolean isUnfinished() {
    flush();
    return session.hasUnconfirmedReleases() || (connection != null && connection.backlog() > 0);
  }

  /**
   * Callers that have been woken are about to make further requests, so the last of them to wake
   * writes for all. Whatever is held back goes out within LINGER.
   */
  private void leave() {
    List<Thread> woken = toWake;
    boolean isKeeperLate = false;
    try {
      if (unsent >= BATCH || (hasUrgent && waking.get() <= 0)) {
        flush();
      } else if (unsent > 0 && flushAt == NEVER) {
        flushAt = clock.now() + LINGER;
      }
      if (Math.min(flushAt, session.timers.next()) < wakeAt && selector != null && !isClosed) {
        isKeeperLate = true;
        wakeAt = 0;
      }
      if (woken.isEmpty()) {
        woken = List.of();
      } else {
        toWake = new ArrayList<>();
      }
    } finally {
      mutex.unlock();
    }
    woken.forEach(LockSupport::unpark);
    if (isKeeperLate) {
      selector.wakeup();
    }
  }

  private void flush() {
    unsent = 0;
    hasUrgent = false;
    flushAt = NEVER;
    if (connection != null) {
      connection.flush();
      if (connection.backlog() > 0 && wakeAt > 0) {
        selector.wakeup(); // It has to look for room in the socket.
      }
    }
  }

  // ---- The keeper ----

  private void keep() {
    boolean hasFailed = false;
    for (long sleep = 1; sleep >= 0; ) {
      try {
        Thread.interrupted(); // Otherwise one stray interrupt would end each select at once.
        int ready = selector.select(key -> {}, sleep);
        if (hasFailed) {
          run(this::distrust);
          hasFailed = false;
        }
        sleep = takeTurn(ready > 0);
      } catch (ClosedSelectorException closed) {
        return;
      } catch (IOException | OutOfMemoryError error) {
        // An answer may have been missed. Without this thread, no call would ever end.
        hasFailed = true;
        sleep = 1;
        LockSupport.parkNanos(NAP);
      }
    }
  }

  private void distrust(long now) {
    if (connection != null) {
      session.distrust(now);
    }
  }

  /** Returns the milliseconds until the next turn: 0 for no limit, and -1 for the end. */
  private long takeTurn(boolean wasReady) {
    mutex.lock();
    try {
      if (isClosed) {
        return -1;
      }
      wakeAt = 0;
      long now = clock.now();
      read(now); // Nothing may run out while its answer or its heartbeat lies unread.
      session.timers.runDue(now);
      if (now >= flushAt || unsent == 0 || (hasUrgent && waking.get() <= 0)) {
        flush();
      } else {
        flushAt = Math.min(flushAt, now + LINGER);
      }
      turnEnded.signalAll();
      // Naps notice a suspend, and spare a busy caller from waking this thread for each timer.
      long nap = wasReady || session.hasLeases() ? now + NAP : NEVER;
      wakeAt = Math.min(Math.min(flushAt, session.timers.next()), nap);
      return wakeAt >= NEVER ? 0 : Math.max(1, (wakeAt - now + MILLISECOND - 1) / MILLISECOND);
    } finally {
      leave();
    }
  }

  private void read(long now) {
    readAt = now;
    boolean hasMore = true;
    for (int i = 0; i < READS_PER_TURN && hasMore && connection != null; i++) {
      try {
        hasMore = connection.fill();
      } catch (IOException ended) {
        session.disconnected(Session.GONE, false, clock.now());
        return;
      }
      hearFrames(clock.now());
    }
  }

  private void hearFrames(long now) {
    try {
      for (Frame frame; session.isListening() && (frame = connection.next()) != null; ) {
        session.hear(frame, now);
      }
    } catch (IOException malformed) {
      session.distrust(now);
    }
    if (connection != null && !session.isListening()) {
      connection.discardInput();
    }
  }

  // ---- For the session ----

  /** On a thread of its own, as a name server may be slow. */
  @Override
  public void connect() {
    dialer.execute(
        () -> {
          try {
            SocketChannel channel = address.connect();
            run(now -> adopt(channel, now));
          } catch (IOException | RuntimeException error) {
            boolean isForbidden = error instanceof AccessDeniedException;
            run(now -> session.disconnected(String.valueOf(error.getMessage()), isForbidden, now));
          }
        });
  }

  private void adopt(SocketChannel channel, long now) {
    try {
      if (isClosed) {
        channel.close();
        return;
      }
      connection = new Connection(channel, selector);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
    selector.wakeup();
    session.connected(now);
  }

  /** Starts the keeper, unless it runs. */
  void start() {
    if (selector == null && !isClosed) {
      try {
        selector = Selector.open();
      } catch (IOException error) {
        throw new UnavailableException("cannot make a selector: " + error.getMessage());
      }
      daemon("sidelock", this::keep).start();
    }
  }

  @Override
  public void hangUp() {
    if (connection != null) {
      connection.flush();
      connection.close();
      connection = null;
      selector.wakeup();
    }
  }

  @Override
  public void send(byte[] frame, boolean isUrgent) {
    connection.append(frame);
    unsent++;
    hasUrgent |= isUrgent;
  }

  @Override
  public boolean isCongested() {
    return connection.backlog() > BACKLOG_MAX;
  }

  @Override
  public void completed(Outcome outcome) {
    if (outcome.caller != null) {
      waking.incrementAndGet();
      if (outcome.caller != Thread.currentThread()) {
        toWake.add(outcome.caller);
      }
    }
  }

  @Override
  public void lost(Claim claim) {
    claim.lossListeners.forEach(callbacks::execute);
    claim.lossListeners.clear();
  }
}
