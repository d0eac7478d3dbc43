package io.sidelock;

import io.sidelock.v1.AcquireRequest;
import io.sidelock.v1.Mode;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;

/** How to take a lock. Each method returns a changed copy, so options can be kept and shared. */
public final class LockOptions {
  /** An exclusive lock on one name, which the calling thread may re-enter. */
  public static final LockOptions DEFAULT =
      new LockOptions(AcquireRequest.getDefaultInstance(), List.of(), null);

  private static final int NAME_BYTES_MAX = 1024;

  private final AcquireRequest terms;
  private final List<String> moreNames;
  private final String owner; // null for the calling thread

  private LockOptions(AcquireRequest terms, List<String> moreNames, String owner) {
    this.terms = terms;
    this.moreNames = moreNames;
    this.owner = owner;
  }

  private LockOptions with(AcquireRequest.Builder changed) {
    return new LockOptions(changed.build(), moreNames, owner);
  }

  /** Overlaps with other shared holders. */
  public LockOptions shared() {
    return with(terms.toBuilder().setMode(Mode.MODE_SHARED));
  }

  /** Admits this many holders. If callers of a name differ, the smallest number counts. */
  public LockOptions permits(int permits) {
    require(permits > 0, "a lock with permits needs at least 1");
    return with(terms.toBuilder().setPermits(permits));
  }

  /** Takes up to 63 further names: all of them, or none. */
  public LockOptions moreNames(String... names) {
    require(names.length < 64, "too many names; one lease takes at most 64");
    List<String> copy = List.of(names);
    copy.forEach(LockOptions::checkName);
    return new LockOptions(terms, copy, owner);
  }

  /** Lets this owner re-enter the lock, in place of the calling thread. With "", nobody can. */
  public LockOptions owner(String owner) {
    return new LockOptions(terms, moreNames, checkText("an owner", owner, 256));
  }

  /** Ends the lease this long after the grant. At least 100 ms. */
  public LockOptions maxHold(Duration duration) {
    return with(terms.toBuilder().setMaxHold(toWire("maxHold", duration)));
  }

  /** Keeps the lock closed for this long after the grant, even if it is unlocked. */
  public LockOptions minHold(Duration duration) {
    return with(terms.toBuilder().setMinHold(toWire("minHold", duration)));
  }

  /** Keeps the lock closed for this long if this process dies with it. */
  public LockOptions crashDelay(Duration duration) {
    return with(terms.toBuilder().setCrashDelay(toWire("crashDelay", duration)));
  }

  /** Up to 1,024 bytes that reports show with the holder, such as a leader's address. */
  public LockOptions value(String value) {
    return with(terms.toBuilder().setValue(checkText("a value", value, 1024)));
  }

  /**
   * Makes this a job that is to succeed once within this long of its start. After {@link
   * Lease#markDone} and the unlock, other callers get a {@link DoneException}.
   */
  public LockOptions once(Duration duration) {
    require(!duration.isZero(), "once is zero; say for how long a success counts");
    return with(terms.toBuilder().setOnce(toWire("once", duration)));
  }

  AcquireRequest toRequest(String name, String thread) {
    return terms.toBuilder()
        .addNames(checkName(name))
        .addAllNames(moreNames)
        .setOwner(owner == null ? thread : owner)
        .build();
  }

  static String checkName(String name) {
    require(!name.isEmpty(), "a lock's name is empty");
    return checkText("a lock's name", name, NAME_BYTES_MAX);
  }

  /** Java encodes half of a surrogate pair as "?", which would make two names into one. */
  static String checkText(String what, String text, int bytesMax) {
    byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
    if (bytes.length > bytesMax
        || text.indexOf(0) >= 0
        || !new String(bytes, StandardCharsets.UTF_8).equals(text)) {
      throw new IllegalArgumentException(
          what + " must be at most " + bytesMax + " bytes of UTF-8, with no NUL");
    }
    return text;
  }

  private static com.google.protobuf.Duration toWire(String what, Duration duration) {
    require(!duration.isNegative(), what + " is negative");
    return Nanos.toWire(Nanos.of(duration));
  }

  private static void require(boolean condition, String fault) {
    if (!condition) {
      throw new IllegalArgumentException(fault);
    }
  }
}
