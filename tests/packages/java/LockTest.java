package io.sidelock;

import static java.time.Duration.ofMinutes;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import io.sidelock.shedlock.SidelockProvider;
import io.sidelock.v1.Mode;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.support.LockException;
import org.junit.After;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.Timeout;

/** What is Java's own, against the sidecar at $SIDELOCK_SOCKET. */
public final class LockTest {
  @Rule public final Timeout timeout = Timeout.seconds(60);

  private final Sidelock client = new Sidelock();
  private final String name = UUID.randomUUID().toString();
  private final FencedLock lock = client.getLock(name);

  private static final class Worker<T> extends FutureTask<T> {
    final Thread thread = new Thread(this);

    Worker(Callable<T> work) {
      super(work);
      thread.start();
    }

    Class<?> failure() {
      return assertThrows(ExecutionException.class, this::get).getCause().getClass();
    }
  }

  @After
  public void close() {
    client.close();
  }

  private static void waitUntil(Callable<Boolean> condition) throws Exception {
    while (!condition.call()) {
      Thread.sleep(5);
    }
  }

  private void waitForWaiters(int count) throws Exception {
    waitUntil(() -> client.status().getWaiting() == count);
  }

  private static boolean isFreeForOthers(FencedLock lock) throws Exception {
    return new Worker<>(() -> lock.tryLock() && unlock(lock)).get();
  }

  private static boolean unlock(FencedLock lock) {
    lock.unlock();
    return true;
  }

  @Test
  public void aThreadReentersThroughAnyObjectForTheName() throws Exception {
    lock.lock();
    long token = lock.lease().token();
    client.getLock(name).lock();
    assertEquals(token, lock.lease().token());
    lock.unlock();
    assertTrue(lock.isHeldByCurrentThread());
    assertFalse(isFreeForOthers(lock));
    client.getLock(name).unlock();
    assertFalse(lock.isHeldByCurrentThread());
    assertTrue(isFreeForOthers(lock));
  }

  @Test
  public void onlyTheOwnerUnlocks() throws Exception {
    assertThrows(IllegalMonitorStateException.class, lock::unlock);
    lock.lock();
    assertEquals(IllegalMonitorStateException.class, new Worker<>(() -> unlock(lock)).failure());
    assertFalse(new Worker<>(() -> lock.tryLock(50, MILLISECONDS)).get());
    lock.unlock();
    assertThrows(IllegalMonitorStateException.class, lock::unlock);
  }

  @Test
  public void threadsOfOneNameAreDifferentOwners() throws Exception {
    Callable<Boolean> take =
        () -> {
          Thread.currentThread().setName("twin\0\ud800".repeat(100));
          return lock.tryLock(200, MILLISECONDS);
        };
    assertTrue(new Worker<>(take).get());
    assertFalse(new Worker<>(take).get());
  }

  @Test
  public void anInterruptEndsAWaitAndLeavesNothingBehind() throws Exception {
    lock.lock();
    Worker<Boolean> waiter =
        new Worker<>(
            () -> {
              assertThrows(InterruptedException.class, lock::lockInterruptibly);
              return Thread.interrupted();
            });
    waitForWaiters(1);
    waiter.thread.interrupt();
    assertFalse(waiter.get());
    waitForWaiters(0);
    lock.unlock();
    assertTrue(isFreeForOthers(lock));
  }

  @Test
  public void anEarlierInterruptIsThrownEvenIfTheLockIsFree() throws Exception {
    Thread.currentThread().interrupt();
    assertThrows(InterruptedException.class, () -> lock.tryLock(1, SECONDS));
    assertFalse(Thread.interrupted());
    assertTrue(isFreeForOthers(lock));
  }

  @Test
  public void lockKeepsItsPlaceAndTheInterrupt() throws Exception {
    lock.lock();
    Worker<Boolean> first =
        new Worker<>(
            () -> {
              lock.lock();
              return Thread.interrupted();
            });
    waitForWaiters(1);
    Worker<Lease> second = new Worker<>(() -> client.lock(name, Sidelock.FOREVER));
    waitForWaiters(2);
    first.thread.interrupt();
    waitUntil(() -> !first.thread.isInterrupted());
    lock.unlock();
    assertTrue(first.get());
    client.shutdown();
    assertEquals(CancellationException.class, second.failure());
  }

  @Test
  public void anInterruptedThreadUsesTheConnectionWithoutClosingIt() throws Exception {
    Lease bystander = client.lock(name + " too", ofMinutes(1));
    Thread.currentThread().interrupt();
    lock.lock();
    assertTrue(lock.tryLock());
    lock.unlock();
    lock.unlock();
    assertTrue(Thread.currentThread().isInterrupted());
    assertThrows(InterruptedException.class, client::status);
    assertEquals(bystander.token(), client.inspect(name + " too").getHolders(0).getToken());
    bystander.unlock();
  }

  @Test
  public void randomInterruptsNeitherOverlapHoldersNorLeaveTheLockTaken() throws Exception {
    AtomicInteger inside = new AtomicInteger();
    AtomicInteger grants = new AtomicInteger();
    AtomicLong token = new AtomicLong();
    AtomicBoolean isOver = new AtomicBoolean();
    Callable<Void> contend =
        () -> {
          while (!isOver.get()) {
            try (Lease lease = client.lock(name, Sidelock.FOREVER)) {
              assertEquals(1, inside.incrementAndGet());
              assertTrue(token.getAndSet(lease.token()) < lease.token());
              grants.incrementAndGet();
              inside.decrementAndGet();
            } catch (InterruptedException expected) {
              assertFalse(lock.isHeldByCurrentThread());
            }
          }
          return null;
        };
    List<Worker<Void>> workers = new ArrayList<>();
    for (int i = 0; i < 8; i++) {
      workers.add(new Worker<>(contend));
    }
    Random random = new Random(1);
    for (int i = 0; i < 300 || grants.get() < 2000; i++) {
      Worker<Void> worker = workers.get(random.nextInt(workers.size()));
      if (worker.isDone()) {
        break;
      }
      worker.thread.interrupt();
      Thread.sleep(1);
    }
    isOver.set(true);
    for (Worker<Void> worker : workers) {
      worker.get();
    }
    assertTrue(lock.tryLock(30, SECONDS));
  }

  @Test
  public void readersOverlapAndAWriterBecomesAReader() throws Exception {
    FencedReadWriteLock both = client.getReadWriteLock(name);
    both.writeLock().lock();
    both.readLock().lock();
    assertFalse(isFreeForOthers(both.readLock()));
    both.writeLock().unlock();
    assertTrue(new Worker<>(() -> both.readLock().tryLock(30, SECONDS)).get());
    assertEquals(Mode.MODE_SHARED, client.inspect(name).getMode());
    assertFalse(isFreeForOthers(both.writeLock()));
    assertThrows(IllegalArgumentException.class, both.writeLock()::lock);
    assertThrows(IllegalMonitorStateException.class, both.writeLock()::unlock);
    both.readLock().unlock();
  }

  @Test
  public void aLossIsHeardAndEndsTheBlock() throws Exception {
    Lease lease =
        client.lock(name, ofMinutes(1), LockOptions.DEFAULT.maxHold(Duration.ofSeconds(1)));
    for (int listener = 0; listener < 2; listener++) {
      CompletableFuture<LostException> heard = new CompletableFuture<>();
      lease.onLoss(heard::complete);
      assertEquals(LostException.Reason.MAX_HOLD, heard.get().reason());
    }
    assertThrows(LostException.class, lease::check);
    assertThrows(LostException.class, lease::close);
    lease.close();
    assertThrows(IllegalStateException.class, lease::unlock);
  }

  @Test
  public void tryLockDoesNotCallAnOutageBusy() {
    try (Sidelock alone = new Sidelock("/nonexistent/sidelock.sock")) {
      assertThrows(UnavailableException.class, alone.getLock(name)::tryLock);
      assertThrows(UnavailableException.class, () -> alone.getLock(name).tryLock(-1, SECONDS));
    }
  }

  @Test
  public void textIsNeitherMangledNorLoggedRaw() throws Exception {
    assertThrows(IllegalArgumentException.class, () -> client.getLock("half \ud83d"));
    String odd = name + "\n\u001b$1";
    client.getLock(odd).lock();
    LockOptions stranger = LockOptions.DEFAULT.owner("");
    BusyException busy =
        assertThrows(BusyException.class, () -> client.lock(odd, Duration.ZERO, stranger));
    assertEquals(odd, busy.name());
    assertTrue(busy.getMessage(), busy.getMessage().contains("\\u{a}\\u{1b}$1"));
  }

  @Test
  public void anotherThreadEndsAWatchAndLocksStay() throws Exception {
    lock.lock();
    Watch watch = client.watch(name);
    assertEquals(1, watch.next(ofMinutes(1)).orElseThrow().getHolderCount());
    assertTrue(watch.next(Duration.ZERO).isEmpty());
    Worker<?> reader = new Worker<>(() -> watch.next(Sidelock.FOREVER));
    watch.close();
    assertEquals(CancellationException.class, reader.failure());
    assertFalse(isFreeForOthers(lock));
  }

  @Test
  public void closedClientsLeaveNoThread() throws Exception {
    lock.lock();
    Lease lease = lock.lease();
    client.close();
    assertFalse(lease.isHeld());
    assertThrows(LostException.class, lock::unlock);
    assertThrows(CancellationException.class, lock::lock);
    waitUntil(
        () ->
            Thread.getAllStackTraces().keySet().stream()
                .noneMatch(thread -> thread.getName().equals("sidelock")));
  }

  private LockConfiguration job(Duration atMost, Duration atLeast) {
    return new LockConfiguration(Instant.now(), name, atMost, atLeast);
  }

  @Test
  public void aJobNeverReentersAndLockAtLeastForOutlastsIt() {
    SidelockProvider provider = new SidelockProvider(client);
    LockConfiguration job = job(ofMinutes(5), ofMinutes(5));
    SimpleLock running = provider.lock(job).orElseThrow();
    assertTrue(provider.lock(job).isEmpty());
    running.unlock();
    assertThrows(IllegalStateException.class, SidelockProvider::currentLease);
    assertTrue(provider.lock(job).isEmpty());
  }

  @Test
  public void aJobMayHaveAnEndlessLockAtMostFor() {
    SidelockProvider provider = new SidelockProvider(client);
    SimpleLock running = provider.lock(job(Duration.ofDays(1000), Duration.ZERO)).orElseThrow();
    assertTrue(SidelockProvider.currentLease().isHeld());
    running.unlock();
  }

  @Test
  public void aJobIsInterruptedAtLockAtMostForButTheNextIsNot() {
    SidelockProvider provider = new SidelockProvider(client);
    SimpleLock running = provider.lock(job(Duration.ofSeconds(2), Duration.ZERO)).orElseThrow();
    assertThrows(InterruptedException.class, () -> Thread.sleep(50_000));
    Thread.currentThread().interrupt();
    assertThrows(LockException.class, running::unlock);
    assertFalse(Thread.interrupted());
  }
}
