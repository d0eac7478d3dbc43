package io.sidelock;

import io.sidelock.v1.InspectRequest;
import io.sidelock.v1.InspectResponse;
import io.sidelock.v1.StatusRequest;
import io.sidelock.v1.StatusResponse;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * A client of the sidecar beside this process. One serves all threads.
 *
 * <pre>{@code
 * Sidelock client = new Sidelock();
 * try (Lease lease = client.lock("stock:42", Duration.ofSeconds(2))) {
 *   sellOne(lease.token());
 * }
 * }</pre>
 *
 * <p>A call that can never succeed as it is throws {@link IllegalArgumentException}.
 */
public final class Sidelock implements AutoCloseable {
  /** A wait with no limit. */
  public static final Duration FOREVER = ChronoUnit.FOREVER.getDuration();

  private final Address address;
  private final Link link;
  private final Locker locker;
  private final Set<Watch> watches = ConcurrentHashMap.newKeySet();
  private volatile boolean isShutDown;

  /** Uses $SIDELOCK_SOCKET, or else the default socket. It connects at the first call. */
  public Sidelock() {
    this(null);
  }

  /** Uses a socket's path, or tcp://HOST:PORT. Null means the default. */
  public Sidelock(String address) {
    this(address, processLabel());
  }

  /** The same, with a label for reports in place of the program's name and process id. */
  public Sidelock(String address, String label) {
    this.address = Address.of(address);
    link = new Link(this.address, LockOptions.checkText("a label", label, 256));
    locker = new Locker(link);
  }

  private static String processLabel() {
    String program = System.getProperty("sun.java.command", "java").split(" ", 2)[0];
    String name = Locker.shorten(program.substring(program.lastIndexOf('/') + 1));
    return name + "[" + ProcessHandle.current().pid() + "]";
  }

  /** Takes an exclusive lock, as {@link #lock(String, Duration, LockOptions)} does. */
  public Lease lock(String name, Duration wait) throws InterruptedException {
    return lock(name, wait, LockOptions.DEFAULT);
  }

  /**
   * Takes a lock. A wait of zero or less tries once. Any other goes on while Redis or the sidecar
   * is away.
   *
   * @throws BusyException if somebody else held the lock when the wait ended
   * @throws UnavailableException if there was no usable answer in time
   * @throws DoneException if a job with {@link LockOptions#once} has succeeded already
   * @throws java.util.concurrent.CancellationException if the client is shut down
   */
  public Lease lock(String name, Duration wait, LockOptions options) throws InterruptedException {
    return locker.lock(name, Nanos.of(wait), options);
  }

  /** The exclusive lock on a name, as a {@link java.util.concurrent.locks.Lock}. */
  public FencedLock getLock(String name) {
    return getLock(name, LockOptions.DEFAULT);
  }

  /** The same with options. */
  public FencedLock getLock(String name, LockOptions options) {
    return new FencedLock(locker, name, options);
  }

  /** The shared and the exclusive lock on a name. */
  public FencedReadWriteLock getReadWriteLock(String name) {
    return new FencedReadWriteLock(getLock(name, LockOptions.DEFAULT.shared()), getLock(name));
  }

  /** This sidecar's leases and waiters, and the state of its Redis. */
  public StatusResponse status() throws InterruptedException {
    try (Query query = new Query(address)) {
      StatusResponse page =
          query.call("Status", StatusRequest.getDefaultInstance(), StatusResponse.parser());
      StatusResponse.Builder whole = page.toBuilder().clearNextPageToken();
      while (!page.getNextPageToken().isEmpty()) {
        var request = StatusRequest.newBuilder().setPageToken(page.getNextPageToken()).build();
        page = query.call("Status", request, StatusResponse.parser());
        whole.addAllLeases(page.getLeasesList());
      }
      return whole.build();
    }
  }

  /** Who holds a name, anywhere in the fleet. */
  public io.sidelock.v1.Lock inspect(String name) throws InterruptedException {
    var request = InspectRequest.newBuilder().setName(LockOptions.checkName(name)).build();
    try (Query query = new Query(address)) {
      return query.call("Inspect", request, InspectResponse.parser()).getLock();
    }
  }

  /** Follows the holders of a name. */
  public Watch watch(String name) {
    Watch watch = new Watch(address, name, watches::remove);
    watches.add(watch);
    if (isShutDown) {
      watch.close();
    }
    return watch;
  }

  /** Cancels all waits and watches, present and future. Leases stay held, and can be unlocked. */
  public void shutdown() {
    isShutDown = true;
    link.run(link.session::shutDown);
    watches.forEach(Watch::close);
  }

  /**
   * Shuts down, waits for up to 3 s for unconfirmed releases, and hangs up. Leases that are still
   * held end as if the process had died, so stop their work first.
   */
  @Override
  public void close() {
    shutdown();
    link.close();
  }
}
