import io.grpc.Channel;
import io.grpc.Context;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.stub.StreamObserver;
import io.sidelock.v1.Held;
import io.sidelock.v1.HoldRequest;
import io.sidelock.v1.HoldResponse;
import io.sidelock.v1.LocksGrpc;
import io.sidelock.v1.ReleaseRequest;
import io.sidelock.v1.ReleaseResult;
import io.sidelock.v1.Validity;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.concurrent.TimeUnit;

/** A held lock, for try-with-resources. Give token() to what you write to, and check() often. */
public final class Lease implements AutoCloseable {
  /** Somebody else held the lock for the whole wait. */
  public static final class BusyException extends Exception {
    BusyException(String message) {
      super(message);
    }
  }

  /** The lease is over. Stop now: somebody else may soon hold the lock. */
  public static final class LostException extends Exception {
    LostException(String message) {
      super(message);
    }
  }

  // The sidecar gives Redis one second; later than this, it is silent.
  private static final long ANSWER_MILLIS = 3000;
  private static final long TICK_MILLIS = 10; // of /proc/uptime

  private final Channel channel;
  // Not the caller's context, whose end or deadline would free the lock in mid-work.
  private final Context.CancellableContext stream = Context.ROOT.withCancellation();
  private final long askedAt = now() - TICK_MILLIS;
  private HoldResponse first;
  private Status ending;
  private String lost;
  // Deadlines are on the sidecar's clock, which may lead ours in another time namespace, or where a
  // container is shown an uptime of its own, as with LXCFS.
  private long lead;
  private long until;
  private long limit = Long.MAX_VALUE;

  private Lease(Channel channel) {
    this.channel = channel;
  }

  /** Waits for the lock. Throws StatusRuntimeException if the sidecar or Redis cannot answer. */
  public static Lease hold(Channel channel, HoldRequest request)
      throws BusyException, LostException, InterruptedException {
    Lease lease = new Lease(channel);
    lease.stream.run(() -> LocksGrpc.newStub(channel).hold(request, lease.new Follower()));
    try {
      lease.awaitGrant(request);
      lease.check(); // The process may have been paused since the grant.
    } catch (BusyException | LostException | InterruptedException | RuntimeException failure) {
      lease.stream.close();
      throw failure;
    }
    return lease;
  }

  public synchronized long token() {
    return first.getHeld().getLease().getToken();
  }

  /** Throws unless the lease is valid now. */
  public synchronized void check() throws LostException {
    if (now() >= deadline()) {
      lose("it ran out: the sidecar is silent, or max_hold is reached");
    }
    if (lost != null) {
      throw new LostException(lost);
    }
  }

  /** As Thread.sleep, but throws the moment the lease ends. */
  public synchronized void sleep(Duration time) throws LostException, InterruptedException {
    long end = now() + time.toMillis();
    for (check(); now() < end; check()) {
      wait(Math.max(1, Math.min(end, deadline()) - now()));
    }
  }

  /** Frees the lock, so call it only when the work has stopped. Throws if the lease did not last. */
  @Override
  public void close() throws LostException {
    if (stream.isCancelled()) {
      return;
    }
    Context callers = Context.ROOT.attach();
    try {
      check();
      lose("it was given back"); // Other threads must hear before the lock is freed.
      if (release() == ReleaseResult.RELEASE_RESULT_LOST) {
        throw new LostException("it had lapsed before its release");
      }
    } catch (StatusRuntimeException unanswered) {
      // The work was still done under the lock, and hanging up frees it too.
    } finally {
      Context.ROOT.detach(callers);
      stream.close();
    }
  }

  private ReleaseResult release() {
    Held held = first.getHeld();
    ReleaseRequest.Builder request = ReleaseRequest.newBuilder().setSessionId(held.getSessionId());
    return LocksGrpc.newBlockingStub(channel)
        .withDeadlineAfter(ANSWER_MILLIS, TimeUnit.MILLISECONDS)
        .release(request.setLeaseId(held.getLease().getLeaseId()).build())
        .getResult();
  }

  private synchronized void awaitGrant(HoldRequest request)
      throws BusyException, InterruptedException {
    long end = request.hasWait() ? now() + millis(request.getWait()) + ANSWER_MILLIS : Long.MAX_VALUE;
    while (first == null && ending == null && now() < end) {
      wait(Math.max(1, end - now()));
    }
    if (first == null) {
      throw (ending != null ? ending : Status.UNAVAILABLE.withDescription("the sidecar is silent"))
          .asRuntimeException();
    }
    if (first.hasBusy()) {
      throw new BusyException(
          first.getBusy().getName() + " is held by " + first.getBusy().getHolder());
    }
  }

  // One stream keeps its order, so every heartbeat covers the lease, whatever its number.
  private synchronized void receive(HoldResponse event) {
    first = first == null ? event : first;
    if (event.hasHeld()) {
      long readAt = event.getHeld().getLease().getAskedAtBoottimeNanos() / 1_000_000;
      lead = readAt == 0 ? 0 : readAt - askedAt;
      until = hear(event.getHeld().getLease().getValidity());
      if (event.getHeld().getLease().hasLimit()) {
        limit = hear(event.getHeld().getLease().getLimit());
      }
    } else if (event.hasHeartbeat()) {
      until = Math.max(until, hear(event.getHeartbeat().getValidity()));
    } else if (event.hasLost()) {
      lose(event.getLost().getMessage());
    }
    notifyAll();
  }

  private synchronized void end(Status status) {
    ending = status;
    lose("the sidecar ended the stream");
  }

  private synchronized void lose(String reason) {
    lost = lost == null ? reason : lost;
    notifyAll();
  }

  private final class Follower implements StreamObserver<HoldResponse> {
    @Override
    public void onNext(HoldResponse event) {
      receive(event);
    }

    @Override
    public void onError(Throwable error) {
      end(Status.fromThrowable(error));
    }

    @Override
    public void onCompleted() {
      end(Status.UNAVAILABLE);
    }
  }

  // Returns the deadline. Only here does a sidecar of version 0.1 show its lead.
  private synchronized long hear(Validity validity) {
    long end = validity.getHeldUntilBoottimeNanos() / 1_000_000;
    lead = Math.max(lead, end - millis(validity.getHeldFor()) - now());
    return end;
  }

  private synchronized long deadline() {
    return Math.min(until, limit) - lead;
  }

  private static long millis(com.google.protobuf.Duration duration) {
    return duration.getSeconds() * 1000 + duration.getNanos() / 1_000_000;
  }

  // Milliseconds on CLOCK_BOOTTIME, which Java has no other way to read. The file counts whole
  // hundredths, so this rounds up.
  private static long now() {
    try (FileInputStream uptime = new FileInputStream("/proc/uptime")) {
      String seconds = new String(uptime.readAllBytes()).split(" ")[0];
      return Math.round(Double.parseDouble(seconds) * 1000) + TICK_MILLIS;
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
