package io.sidelock;

import static io.sidelock.Nanos.MILLISECOND;
import static io.sidelock.Nanos.NEVER;
import static io.sidelock.Nanos.SECOND;

import com.google.protobuf.MessageLite;
import io.sidelock.Claim.State;
import io.sidelock.LostException.Reason;
import io.sidelock.SidecarClock.Deadline;
import io.sidelock.v1.AcquireRequest;
import io.sidelock.v1.AcquireResponse;
import io.sidelock.v1.DowngradeRequest;
import io.sidelock.v1.Loss;
import io.sidelock.v1.Mode;
import io.sidelock.v1.OpenSessionRequest;
import io.sidelock.v1.OpenSessionResponse;
import io.sidelock.v1.ReleaseRequest;
import io.sidelock.v1.ReleaseResponse;
import io.sidelock.v1.ReleaseResult;
import io.sidelock.v1.Resume;
import io.sidelock.v1.Successor;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.function.Supplier;

/**
 * The rules of docs/clients.md, whose numbers the comments cite. It does no I/O and reads no clock,
 * and is for one thread at a time.
 */
final class Session {
  static final long PATIENCE = 1500 * MILLISECOND;
  static final String SILENT = "the sidecar did not answer in time; it may be frozen or overloaded";
  static final String GONE = "the sidecar closed the connection; it may be restarting";
  static final String GARBLED = "the sidecar's answer is malformed; is that sidelockd's socket?";
  static final String SHUT_DOWN = "the client is shut down";

  private static final String ENDING = "the sidecar ended the session; it may be stopping";
  private static final String LAPSED =
      "the grant had run out when it arrived; this process may have been paused";
  private static final long REST = 50 * MILLISECOND;
  private static final long BACK_OFF_MIN = 5 * MILLISECOND;
  private static final long BACK_OFF_MAX = 250 * MILLISECOND;
  private static final int SESSION_STREAM = 1;

  /** What a session asks of the world. None of these may call the session back. */
  interface Port {
    /** Leads to `connected` or `disconnected`. */
    void connect();

    void hangUp();

    /** A request that is not urgent may wait a moment for company. */
    void send(byte[] frame, boolean isUrgent);

    /** The sidecar has left so much unread that no new wait should be added. */
    boolean isCongested();

    void completed(Outcome outcome);

    void lost(Claim claim);
  }

  private enum Phase {
    CLOSED,
    OPENING,
    OPEN,
    /** After a malformed frame nothing is believed, but a hang-up would free locks in use. */
    DISTRUSTED
  }

  private interface Listener {
    void hear(Frame answer, long now) throws IOException;
  }

  /** A Release or a Downgrade that has been sent, or that waits for its lease's resume. */
  private record Errand(Claim claim, Outcome outcome, Timers.Timer timer) {}

  final Timers timers = new Timers();
  private final Timers.Timer retry = timers.new Timer(this::retry);
  private final Port port;
  private final String label;
  private final Claims claims = new Claims();
  private final Map<Integer, Listener> calls = new HashMap<>();
  private final Map<Outcome, Errand> errands = new HashMap<>();

  private Phase phase = Phase.CLOSED;
  private String fault = SILENT;
  private String sessionId;
  private SidecarClock clock;
  private long openedAt;
  private long backOff = BACK_OFF_MIN;
  private long forbiddenSince = NEVER;
  private long grants;
  private int waits;
  private int lastStream = SESSION_STREAM;
  private boolean isShutDown;
  private boolean leavesOut; // A lease was lost before this session could be sent it.
  private Claim heir; // the latest to be passed a lock

  Session(Port port, String label) {
    this.port = port;
    this.label = label;
  }

  // ---- What the application does ----

  void acquire(Claim claim, long wait, long now) {
    if (isShutDown) {
      throw new CancellationException(SHUT_DOWN);
    }
    waits++;
    claims.add(claim);
    claim.timer = timers.new Timer(time -> expire(claim, time));
    claim.waitEndsAt = now + wait;
    claim.giveUpAt = Math.max(claim.waitEndsAt + SECOND / 2, now + PATIENCE); // rule 12
    if (phase == Phase.CLOSED) {
      connect();
    } else if (phase == Phase.OPEN) {
      ask(claim, now);
    }
    claim.timer.set(waitDeadline(claim));
  }

  /** Its caller has given up, and will never see a grant. */
  void abandon(Claim claim, long now) {
    claim.wasReceived = false;
    if (claim.state == State.WAITING) {
      endWait(claim, new CancellationException("the wait was interrupted"), now);
    } else if (claim.isInUse()) {
      unlock(claim, null, now);
    }
  }

  /** Returns false, and completes nothing, if it is unlocked already. `outcome` may be null. */
  boolean unlock(Claim claim, Outcome outcome, long now) {
    if (claim.isUnlocked()) {
      return false;
    }
    checkClock(claim, now);
    boolean isHeld = claim.state == State.HELD;
    if (isHeld && passOn(claim, now)) {
      complete(outcome, null);
      return true;
    }
    forgetAcquire(claim);
    if (isHeld) {
      claim.state = State.UNLOCKED;
      claim.timer.set(claim.heldUntil());
      if (phase == Phase.OPEN && claim.isDue) {
        resume(claim, now);
      }
    }
    Errand errand = startErrand(claim, outcome, now);
    if (!release(claim, errand, now) || phase != Phase.OPEN) {
      giveUp(errand, obstacle());
    }
    if (!isHeld) {
      forget(claim);
    }
    return true;
  }

  void downgrade(Claim claim, Outcome outcome, long now) {
    if (claim.terms.getPermits() > 0 || claim.terms.hasOnce()) {
      throw new IllegalArgumentException("a lease with permits or once cannot be downgraded");
    }
    if (claims.hasExclusiveTwin(claim)) {
      throw new IllegalArgumentException(
          "its owner has another exclusive lease on the lock; unlock that first");
    }
    claim.isDowngraded = true;
    Errand errand = startErrand(claim, outcome, now);
    if (phase != Phase.OPEN) {
      giveUp(errand, obstacle());
    } else if (claim.isConfirmed) {
      sendDowngrade(claim, List.of(errand));
    }
  }

  /** Rule 7. */
  void checkClock(Claim claim, long now) {
    if (claim.state != State.HELD || now < claim.heldUntil()) {
      return;
    }
    if (claim.limit.until() <= claim.validity.until()) {
      lose(claim, Reason.MAX_HOLD, "the lease reached its max_hold", NEVER, now);
    } else {
      String cause =
          "the lease ran out with no renewal: the sidecar is gone, frozen or cut off from Redis";
      lose(claim, Reason.UNCONFIRMED, cause, NEVER, now);
    }
  }

  void shutDown(long now) {
    isShutDown = true;
    endWaits(() -> new CancellationException(SHUT_DOWN), now);
  }

  boolean hasUnconfirmedReleases() {
    return errands.values().stream().anyMatch(errand -> errand.claim.state != State.HELD)
        || !due(State.UNLOCKED).isEmpty();
  }

  boolean hasLeases() {
    return claims.all().size() > waits;
  }

  /** The last call. What is still held is lost before the hang-up frees it. */
  void close(long now) {
    shutDown(now);
    for (Claim claim : claims.select(Claim::isInUse)) {
      lose(claim, Reason.GONE, "the client was closed", now, now);
      claim.state = State.SPENT;
    }
    disconnected("the client is closed", false, now);
  }

  // ---- The connection ----

  private void connect() {
    phase = Phase.OPENING;
    sessionId = null;
    port.connect();
  }

  void connected(long now) {
    clock = new SidecarClock();
    openedAt = now;
    forbiddenSince = NEVER;
    var request = OpenSessionRequest.newBuilder().setClient(label).setTakesSuccessors(true);
    port.send(Frame.request(SESSION_STREAM, "OpenSession", request.build()), true);
  }

  void disconnected(String cause, boolean isForbidden, long now) {
    port.hangUp();
    breakOff(Phase.CLOSED, cause, now);
    for (Claim claim : claims.all()) {
      claim.isKnown = false;
      claim.isDue = true;
    }
    // A socket may be forbidden while a sidecar starts. Later, a wait would only hide a mistake.
    forbiddenSince = isForbidden ? Math.min(forbiddenSince, now) : NEVER;
    if (forbiddenSince < now - SECOND) {
      endWaits(() -> new UnavailableException(cause), now);
    }
  }

  /** Rule 2. */
  void distrust(long now) {
    if (sessionId == null || claims.all().stream().noneMatch(Claim::isInUse)) {
      disconnected(GARBLED, false, now);
    } else {
      breakOff(Phase.DISTRUSTED, GARBLED, now);
    }
  }

  boolean isListening() {
    return phase == Phase.OPENING || phase == Phase.OPEN;
  }

  private void breakOff(Phase next, String cause, long now) {
    phase = next;
    fault = cause;
    for (Claim claim : claims.select(each -> true)) {
      claim.isConfirmed = false;
      claim.successor = null;
      forgetAcquire(claim);
      if (claim.state == State.WAITING) {
        withdraw(claim, now);
        claim.timer.set(waitDeadline(claim));
      }
    }
    calls.clear();
    List.copyOf(errands.values()).forEach(errand -> giveUp(errand, cause));
    retry.set(now + backOff);
    backOff = Math.min(2 * backOff, BACK_OFF_MAX);
  }

  private void retry(long now) {
    if (phase == Phase.OPEN) {
      catchUp(now);
    } else if (phase == Phase.DISTRUSTED) {
      distrust(now);
    } else if (phase == Phase.CLOSED && !claims.all().isEmpty()) {
      connect();
    }
  }

  private String obstacle() {
    return isListening() ? "the lease was not yet resumed after the sidecar's restart" : fault;
  }

  /** Throws if the frame is malformed. */
  void hear(Frame frame, long now) throws IOException {
    if (frame.stream() != SESSION_STREAM) {
      Listener listener = frame.isLast() ? calls.remove(frame.stream()) : null;
      if (listener != null) {
        listener.hear(frame, now);
      }
      return;
    }
    if (frame.isLast()) {
      // The sidecar has let go of the session, so hanging up frees nothing.
      disconnected(frame.message().isEmpty() ? GONE : frame.message(), false, now);
      return;
    }
    OpenSessionResponse event = OpenSessionResponse.parseFrom(frame.payload());
    switch (event.getEventCase()) {
      case OPENED -> hearOpened(event.getOpened(), now);
      case HEARTBEAT -> extend(clock.convert(event.getHeartbeat().getValidity(), now));
      case LOST -> hearLoss(event.getLost(), now);
      case SUCCESSOR -> {
        Claim before = claims.find(event.getSuccessor().getAfterLeaseId());
        if (before != null) {
          before.successor = event.getSuccessor();
        }
      }
      default -> {} // rule 3
    }
  }

  private void hearOpened(io.sidelock.v1.Session opened, long now) throws IOException {
    if (phase != Phase.OPENING) {
      throw new IOException("the session was opened twice");
    }
    if (opened.getApiLevel() == 0) {
      String cause = "the sidecar is of version 0.1, and this package needs 0.2; upgrade sidelockd";
      disconnected(cause, false, now);
      endWaits(() -> new UnavailableException(cause), now);
      return;
    }
    phase = Phase.OPEN;
    sessionId = opened.getSessionId();
    leavesOut = claims.all().stream().anyMatch(claim -> claim.state == State.LOST);
    backOff = BACK_OFF_MIN;
    clock.measure(openedAt, opened.getAskedAtBoottimeNanos());
    catchUp(now);
  }

  /** Rules 16 to 20. */
  private void catchUp(long now) {
    List<Claim> held = due(State.HELD);
    List<Claim> unlocked = due(State.UNLOCKED);
    held.sort((a, b) -> Boolean.compare(isResumedExclusive(b), isResumedExclusive(a)));
    unlocked.sort((a, b) -> Long.compare(b.grantNumber, a.grantNumber));
    held.forEach(claim -> resume(claim, now));
    unlocked.forEach(claim -> resume(claim, now));
    unlocked.forEach(claim -> release(claim, null, now));
    due(State.WAITING).forEach(claim -> ask(claim, now));
  }

  private List<Claim> due(State state) {
    return claims.select(claim -> claim.isDue && claim.state == state);
  }

  private int send(String method, MessageLite request, boolean isUrgent, Listener listener) {
    do {
      lastStream += 2; // Ids wrap around, and a wait may outlast that.
    } while (lastStream == SESSION_STREAM || calls.containsKey(lastStream));
    if (listener != null) {
      calls.put(lastStream, listener);
    }
    port.send(Frame.request(lastStream, method, request), isUrgent);
    return lastStream;
  }

  // ---- Waits and grants ----

  /** With no sidecar there is no answer to allow time for. */
  private long waitDeadline(Claim claim) {
    return isListening() ? claim.giveUpAt : claim.waitEndsAt;
  }

  private void ask(Claim claim, long now) {
    if (port.isCongested()) {
      retry.setNoLaterThan(now + REST);
      return;
    }
    AcquireRequest.Builder request = claim.terms.toBuilder();
    if (claim.waitEndsAt < NEVER) {
      request.setWait(Nanos.toWire(Math.max(claim.waitEndsAt - now, 0)));
    }
    // Behind a holder that was just passed the lock, a moment's delay costs nothing.
    boolean mustQueue =
        heir != null
            && heir.state == State.HELD
            && heir.terms.getNames(0).equals(claim.terms.getNames(0))
            && !heir.terms.getOwner().equals(claim.terms.getOwner())
            && claim.waitEndsAt > now + REST;
    sendAcquire(claim, request, !mustQueue, now);
  }

  private void resume(Claim claim, long now) {
    boolean isWeak = claim.state == State.UNLOCKED || !isResumedExclusive(claim);
    if (isWeak && claims.hasLostTwin(claim)) {
      retry.setNoLaterThan(now + REST); // rule 22
      return;
    }
    Resume.Builder resume = Resume.newBuilder().setToken(claim.token).setReceipt(claim.receipt);
    AcquireRequest.Builder request =
        claim.terms.toBuilder()
            .setResume(resume.setHeldUntilBoottimeNanos(claim.validity.asSent()));
    if (mayAdmitReaders(claim)) {
      request.setMode(Mode.MODE_SHARED);
    }
    sendAcquire(claim, request, true, now);
  }

  private void sendAcquire(Claim claim, AcquireRequest.Builder request, boolean urgent, long now) {
    request.setSessionId(sessionId).setLeaseId(claim.id);
    claim.isKnown = true;
    claim.isDue = false;
    claim.stream =
        send(
            "Acquire",
            request.build(),
            urgent,
            (answer, time) -> {
              claim.stream = 0;
              AcquireResponse response = AcquireResponse.parseFrom(answer.payload());
              if (claim.state == State.WAITING) {
                hearAcquire(claim, answer, response, now, time);
              } else if (claim.state == State.HELD) {
                hearResume(claim, answer, response, now, time);
              }
            });
  }

  private void hearAcquire(
      Claim claim, Frame answer, AcquireResponse response, long askedAt, long now)
      throws IOException {
    if (answer.code() == Frame.NOT_FOUND) {
      claim.isKnown = false;
      waitOn(claim, ENDING, now);
    } else if (answer.code() != Frame.OK) {
      refuse(claim, answer.refusal(), now);
    } else if (response.hasBusy()) {
      refuse(claim, new BusyException(response.getBusy()), now);
    } else if (response.hasDone()) {
      refuse(claim, new DoneException(response.getDone()), now);
    } else if (!response.hasLease()) {
      throw new IOException("the answer has no outcome");
    } else if (accept(claim, response.getLease(), askedAt, now)) {
      grant(claim, response.getLease().getToken());
    } else {
      waitOn(claim, LAPSED, now);
    }
  }

  /** After any refusal but a loss, the lease keeps the time that it has. */
  private void hearResume(
      Claim claim, Frame answer, AcquireResponse response, long askedAt, long now) {
    long endsAt = now + claim.validity.endsAt() - claim.validity.until();
    if (answer.code() == Frame.ABORTED) {
      lose(claim, Reason.GONE, answer.cause(), endsAt, now);
    } else if (answer.code() != Frame.OK || !response.hasLease()) {
      claim.isDue = true;
      retry.setNoLaterThan(now + REST);
    } else if (response.getLease().getToken() != claim.token) {
      lose(claim, Reason.GONE, "the sidecar did not confirm the lease", endsAt, now); // rule 26
    } else if (accept(claim, response.getLease(), askedAt, now) && mayAdmitReaders(claim)) {
      sendDowngrade(claim, errands.values().stream().filter(each -> each.claim == claim).toList());
    }
  }

  /** False if the grant has run out already. */
  private boolean accept(Claim claim, io.sidelock.v1.Lease grant, long askedAt, long now) {
    clock.measure(askedAt, grant.getAskedAtBoottimeNanos());
    Deadline validity = claim.validity.orLater(clock.convert(grant.getValidity(), now));
    Deadline limit =
        grant.hasLimit() ? claim.limit.within(clock.convert(grant.getLimit(), now)) : claim.limit;
    if (Math.min(validity.until(), limit.until()) <= now) {
      return false;
    }
    claim.validity = validity;
    claim.limit = limit;
    claim.receipt = grant.getReceipt();
    claim.handOverUntil = grant.hasHandOverTime() ? now + Nanos.of(grant.getHandOverTime()) : NEVER;
    claim.isConfirmed = true;
    claim.timer.set(claim.heldUntil());
    return true;
  }

  private void grant(Claim claim, long token) {
    waits--;
    claim.state = State.HELD;
    claim.token = token;
    claim.grantNumber = ++grants;
    claim.wasReceived = true;
    complete(claim.granted, null);
  }

  /** The sidecar has said that it granted nothing, so there is nothing to release. */
  private void refuse(Claim claim, RuntimeException failure, long now) {
    claim.isKnown = false;
    endWait(claim, failure, now);
  }

  private void endWait(Claim claim, RuntimeException failure, long now) {
    release(claim, null, now); // rule 13
    waits--;
    forget(claim);
    complete(claim.granted, failure);
  }

  private void endWaits(Supplier<RuntimeException> failure, long now) {
    claims
        .select(each -> each.state == State.WAITING)
        .forEach(each -> endWait(each, failure.get(), now));
  }

  private void waitOn(Claim claim, String cause, long now) {
    if (now >= claim.waitEndsAt) {
      endWait(claim, new UnavailableException(cause), now);
    } else {
      withdraw(claim, now);
      retry.setNoLaterThan(Math.min(now + REST, claim.waitEndsAt));
    }
  }

  /** Takes a request back, so that it can be made again under a new id. */
  private void withdraw(Claim claim, long now) {
    if (!claim.isDue) {
      release(claim, null, now);
      claims.remove(claim);
      claims.add(claim);
      claim.successor = null;
      claim.isDue = true;
    }
  }

  // ---- The life of a lease ----

  /** Rule 6. Timers notice the new deadline when the old one comes. */
  private void extend(Deadline deadline) {
    for (Claim claim : claims.all()) {
      if (claim.state == State.HELD && claim.isConfirmed) {
        claim.validity = claim.validity.orLater(deadline);
      }
    }
  }

  private void hearLoss(Loss loss, long now) {
    long endsAt = clock.convert(loss.getEndsAtBoottimeNanos(), Nanos.of(loss.getGrace()), now);
    Reason reason =
        switch (loss.getReason()) {
          case LOSS_REASON_UNCONFIRMED -> Reason.UNCONFIRMED;
          case LOSS_REASON_MAX_HOLD -> Reason.MAX_HOLD;
          case LOSS_REASON_REVOKED -> Reason.REVOKED;
          default -> Reason.GONE;
        };
    Claim claim = claims.find(loss.getLeaseId());
    if (claim != null && claim.isInUse()) {
      String message = loss.getMessage().isEmpty() ? "the lease is lost" : loss.getMessage();
      lose(claim, reason, message, endsAt, now);
    }
  }

  /** A lease that is lost already keeps its reason, but may end sooner. */
  private void lose(Claim claim, Reason reason, String message, long endsAt, long now) {
    claim.validity = claim.validity.within(claim.limit).within(new Deadline(now, endsAt, 0));
    claim.timer.set(claim.validity.endsAt());
    if (claim.state == State.HELD) {
      claims.markLost(claim);
      leavesOut |= !claim.isKnown;
      claim.loss = reason;
      claim.lossMessage = message;
      port.lost(claim);
    }
  }

  private void expire(Claim claim, long now) {
    if (claim.state == State.WAITING && now >= waitDeadline(claim)) {
      endWait(claim, new UnavailableException(isListening() ? SILENT : fault), now);
    } else if (claim.state == State.WAITING) {
      claim.timer.set(waitDeadline(claim));
    } else if (claim.state == State.HELD) {
      claim.timer.set(claim.heldUntil());
      checkClock(claim, now);
    } else if (claim.state == State.LOST) {
      release(claim, null, now); // rule 8
      forget(claim);
      claim.state = State.SPENT;
    } else {
      forget(claim);
    }
  }

  /** Rules 23 to 25. */
  private boolean passOn(Claim claim, long now) {
    Successor offer = claim.successor;
    Claim next = offer == null ? null : claims.find(offer.getLeaseId());
    if (next == null
        || next.state != State.WAITING
        || next.stream == 0
        || claim.isDowngraded
        || !claim.wasReceived
        || offer.getToken() != claim.token + 1
        || clock.convert(offer.getUntilBoottimeNanos()) <= now
        || claims.hasLiveTwin(claim)) {
      return false;
    }
    next.validity = claim.validity;
    next.receipt = claim.receipt;
    next.handOverUntil = claim.handOverUntil;
    next.timer.set(next.heldUntil());
    grant(next, offer.getToken());
    heir = next;
    Successor.Builder named =
        Successor.newBuilder()
            .setLeaseId(next.id)
            .setToken(next.token)
            .setOwner(next.terms.getOwner());
    send("Release", releaseRequest(claim).setSuccessor(named).build(), false, null);
    forget(claim);
    return true;
  }

  private ReleaseRequest.Builder releaseRequest(Claim claim) {
    return ReleaseRequest.newBuilder()
        .setSessionId(sessionId)
        .setLeaseId(claim.id)
        .setNeverReceived(!claim.wasReceived)
        .setKeepClosed(leavesOut && claims.hasUnknownTwin(claim))
        .setSucceeded(claim.hasSucceeded);
  }

  /** Sends a Release, unless the sidecar would not know the lease. `errand` may be null. */
  private boolean release(Claim claim, Errand errand, long now) {
    if (!claim.isKnown || phase == Phase.CLOSED) {
      return false;
    }
    forgetAcquire(claim);
    claim.isKnown = false;
    Errand awaited =
        errand == null && claim.state == State.UNLOCKED ? startErrand(claim, null, now) : errand;
    Listener listener = awaited == null ? null : (answer, time) -> hearRelease(awaited, answer);
    send("Release", releaseRequest(claim).build(), true, listener);
    if (claim.state == State.UNLOCKED && now <= claim.handOverUntil) {
      forget(claim); // rule 21
    }
    return true;
  }

  private void hearRelease(Errand errand, Frame answer) throws IOException {
    Claim claim = errand.claim;
    if (answer.code() != Frame.OK) {
      giveUp(errand, answer.code() == Frame.NOT_FOUND ? ENDING : answer.cause());
      return;
    }
    ReleaseResult result = ReleaseResponse.parseFrom(answer.payload()).getResult();
    // CANCELLED means that it caught up with the lease's resume, and Redis has yet to confirm it.
    if (result != ReleaseResult.RELEASE_RESULT_CANCELLED) {
      forget(claim);
      if (result != ReleaseResult.RELEASE_RESULT_RELEASED && claim.loss == null) {
        claim.loss = Reason.GONE;
        claim.lossMessage = "the lease was lost just before its release";
        claim.validity = Deadline.PAST;
      }
    }
    finish(errand, null);
  }

  private void sendDowngrade(Claim claim, List<Errand> waiting) {
    var request = DowngradeRequest.newBuilder().setSessionId(sessionId).setLeaseId(claim.id);
    Listener listener =
        (answer, now) -> {
          if (answer.code() == Frame.INVALID_ARGUMENT) {
            claim.isDowngraded = false;
          } else if (claim.isInUse()
              && (answer.code() == Frame.FAILED_PRECONDITION || answer.code() == Frame.ABORTED)) {
            lose(claim, Reason.GONE, answer.cause(), now, now);
          }
          waiting.forEach(
              each -> finish(each, answer.code() == Frame.OK ? null : answer.refusal()));
        };
    send("Downgrade", request.build(), true, listener);
  }

  // ---- Bookkeeping ----

  private Errand startErrand(Claim claim, Outcome given, long now) {
    Outcome outcome = given == null ? new Outcome(null) : given;
    Timers.Timer timer = timers.new Timer(time -> giveUp(errands.get(outcome), SILENT));
    timer.set(now + PATIENCE);
    Errand errand = new Errand(claim, outcome, timer);
    errands.put(outcome, errand);
    return errand;
  }

  private void giveUp(Errand errand, String cause) {
    String effect =
        errand.claim.state == State.HELD
            ? "the lease is shared, but other holders may not be admitted yet: "
            : "the lease is over, but the lock may stay closed for a TTL: ";
    finish(errand, new UnavailableException(effect + cause));
  }

  /** That the lease is lost matters more than what else went wrong. */
  private void finish(Errand errand, RuntimeException failure) {
    errands.remove(errand.outcome);
    errand.timer.set(NEVER);
    complete(
        errand.outcome, errand.claim.loss == null ? failure : errand.claim.lostException(NEVER));
  }

  private void complete(Outcome outcome, RuntimeException failure) {
    if (outcome != null && outcome.complete(failure)) {
      port.completed(outcome);
    }
  }

  private void forgetAcquire(Claim claim) {
    calls.remove(claim.stream);
    claim.stream = 0;
  }

  private void forget(Claim claim) {
    forgetAcquire(claim);
    claim.state = State.OVER;
    claim.timer.set(NEVER);
    claims.remove(claim);
  }

  private boolean isResumedExclusive(Claim claim) {
    return claim.askedExclusive() && !mayAdmitReaders(claim);
  }

  /** A re-entry may have been granted before the sidecar heard of the downgrade. */
  private boolean mayAdmitReaders(Claim claim) {
    return claim.isDowngraded && !claims.hasExclusiveTwin(claim);
  }
}
