package io.sidelock;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;

/** Takes leases for the calling thread, and knows which ones it holds through a FencedLock. */
final class Locker {
  private static final AtomicLong THREAD_COUNT = new AtomicLong();

  /** Names and ids of threads may repeat, so each gets a number. */
  private static final ThreadLocal<String> OWNER =
      ThreadLocal.withInitial(
          () -> shorten(Thread.currentThread().getName()) + "#" + THREAD_COUNT.incrementAndGet());

  private final Link link;
  private final ThreadLocal<Map<List<Object>, Deque<Lease>>> held =
      ThreadLocal.withInitial(HashMap::new);

  Locker(Link link) {
    this.link = link;
  }

  /** At most 200 bytes that the sidecar takes as a label. */
  static String shorten(String text) {
    return text.substring(0, Math.min(text.length(), 200)).replaceAll("[^ -~]", "?");
  }

  Lease lock(String name, long wait, LockOptions options) throws InterruptedException {
    if (Thread.interrupted()) {
      throw new InterruptedException();
    }
    Claim claim = start(name, wait, options);
    link.await(claim.granted, now -> link.session.abandon(claim, now));
    if (Thread.interrupted()) {
      link.run(now -> link.session.abandon(claim, now));
      throw new InterruptedException();
    }
    claim.granted.report();
    return new Lease(link, claim);
  }

  Lease lockUninterruptibly(String name, long wait, LockOptions options) {
    Claim claim = start(name, wait, options);
    link.await(claim.granted, null);
    claim.granted.report();
    return new Lease(link, claim);
  }

  private Claim start(String name, long wait, LockOptions options) {
    Claim claim = new Claim(options.toRequest(name, OWNER.get()));
    link.run(
        now -> {
          link.start();
          link.session.acquire(claim, wait, now);
        });
    return claim;
  }

  /** The calling thread's leases, by FencedLock's key, with the latest first. */
  Map<List<Object>, Deque<Lease>> held() {
    return held.get();
  }

  void remember(List<Object> key, Lease lease) {
    held().computeIfAbsent(key, absent -> new ArrayDeque<>(2)).push(lease);
  }
}
