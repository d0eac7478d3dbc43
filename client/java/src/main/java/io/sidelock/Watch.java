package io.sidelock;

import io.sidelock.v1.Lock;
import io.sidelock.v1.WatchRequest;
import io.sidelock.v1.WatchResponse;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** Follows one name, on a connection of its own. One thread reads it, and any may close it. */
public final class Watch implements AutoCloseable {
  private static final long PAUSE = 250 * Nanos.MILLISECOND;

  private final Address address;
  private final WatchRequest request;
  private final Consumer<Watch> onClose;
  private final CountDownLatch closed = new CountDownLatch(1);
  private final long origin = System.nanoTime();

  private volatile Query query;
  private long connectAt;
  private long answerBy = Nanos.NEVER;
  private boolean isOutageTold;

  Watch(Address address, String name, Consumer<Watch> onClose) {
    this.address = address;
    this.request = WatchRequest.newBuilder().setName(LockOptions.checkName(name)).build();
    this.onClose = onClose;
  }

  /**
   * Waits for the next state of the name: first the present one, then each change of its holders.
   *
   * @return nothing if there was no change within the wait
   * @throws UnavailableException once for each outage. The watch goes on, and the state follows.
   * @throws CancellationException if the watch is closed, or the client shut down
   */
  public Optional<Lock> next(Duration wait) throws InterruptedException {
    long deadline = now() + Nanos.of(wait);
    do {
      WatchResponse event = poll(deadline);
      if (event != null && event.hasLock()) {
        return Optional.of(event.getLock());
      } else if (event != null && event.hasUnavailable()) {
        throw new UnavailableException(event.getUnavailable());
      }
    } while (now() < deadline);
    return Optional.empty();
  }

  /** Null if there is nothing to tell yet. */
  private WatchResponse poll(long deadline) throws InterruptedException {
    try {
      if (query == null) {
        closed.await(Math.min(connectAt, deadline) - now(), TimeUnit.NANOSECONDS);
        checkOpen();
        if (now() < connectAt) {
          return null;
        }
        connectAt = now() + PAUSE;
        query = new Query(address);
        query.send("Watch", request);
        answerBy = now() + Session.PATIENCE;
      }
      checkOpen();
      WatchResponse event =
          query.receive(WatchResponse.parser(), Math.min(deadline, answerBy) - now());
      if (event != null) {
        answerBy = Nanos.NEVER;
        isOutageTold = false;
      } else if (now() >= answerBy) {
        throw new UnavailableException(Session.SILENT);
      }
      return event;
    } catch (UnavailableException outage) {
      hangUp();
      query = null;
      checkOpen();
      if (isOutageTold) {
        return null;
      }
      isOutageTold = true;
      throw outage;
    }
  }

  private long now() {
    return System.nanoTime() - origin;
  }

  private void checkOpen() {
    if (closed.getCount() == 0) {
      hangUp();
      throw new CancellationException("the watch is closed, or the client is shut down");
    }
  }

  private void hangUp() {
    Query present = query;
    if (present != null) {
      present.close();
    }
  }

  @Override
  public void close() {
    closed.countDown();
    hangUp();
    onClose.accept(this);
  }
}
