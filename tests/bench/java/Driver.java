import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import org.redisson.api.RBucket;
import org.redisson.api.RLock;
import org.redisson.api.RPermitExpirableSemaphore;
import org.redisson.api.RedissonClient;

/** Runs the benchmark's jobs with Redisson or the Java package. ../c/driver.c has the protocol. */
public final class Driver {
    private static final long PERMIT_SECONDS = 30;
    private static final long FIRST_STANDING_OWNER = 1L << 32;
    private static final ExecutorService THREADS = Executors.newCachedThreadPool();
    private static final CompilationMXBean JIT = ManagementFactory.getCompilationMXBean();
    private static final Pods PODS = new Pods();

    /** Takes a lock, and returns what gives it back. */
    private interface Taker {
        Runnable take();
    }

    private final Job job;
    private final Referee referee;
    private final List<Tally> tallies = new ArrayList<>();
    private final List<Runnable> standing = new ArrayList<>();

    private Driver(Job job) {
        this.job = job;
        this.referee = new Referee(job.number("capacity"));
    }

    public static void main(String[] arguments) {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        try {
            for (String line; (line = input.readLine()) != null; ) {
                Driver driver = new Driver(Job.parse(line));
                driver.setUp();
                System.out.println("ready");
                input.readLine();
                long compiling = -JIT.getTotalCompilationTime();
                driver.run();
                compiling += JIT.getTotalCompilationTime();
                System.out.println("done");
                input.readLine();
                driver.standing.forEach(Runnable::run);
                System.out.println(
                        Tally.report(driver.tallies, driver.referee.overlaps(), compiling));
            }
        } catch (Exception error) {
            error.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    private boolean isOurs() {
        return job.text("lock").equals("sidelock");
    }

    private void setUp() {
        for (int pod = 0; pod < job.pods().size(); pod++) {
            if (isOurs()) {
                Lock first = PODS.sidelock(job, pod).getLock(job.text("name") + ":connect");
                first.lock();
                first.unlock();
            } else {
                PODS.of(job, pod);
            }
        }
        if (!isOurs() && job.text("mode").equals("permits")) {
            semaphore(0).trySetPermits(job.number("permits"));
        }
        for (int holder = 0; holder < job.number("standing"); holder++) {
            standing.add(stand(FIRST_STANDING_OWNER + holder));
        }
    }

    private Runnable stand(long owner) {
        if (job.text("mode").equals("permits")) {
            return takePermit(semaphore(0));
        }
        RLock lock = lock(0);
        lock.lockAsync(owner).toCompletableFuture().join();
        return () -> lock.unlockAsync(owner).toCompletableFuture().join();
    }

    private void run() {
        long end = System.nanoTime() + job.nanos();
        List<CompletableFuture<Void>> callers = new ArrayList<>();
        for (int index = 0; index < job.number("callers"); index++) {
            int caller = index;
            Tally tally = new Tally(end);
            tallies.add(tally);
            if (job.text("style").equals("async")) {
                CompletableFuture<Void> done = new CompletableFuture<>();
                chain(lock(caller), caller, tally, System.nanoTime(), done);
                callers.add(done);
            } else {
                callers.add(CompletableFuture.runAsync(() -> loop(caller, tally), THREADS));
            }
        }
        callers.forEach(CompletableFuture::join);
    }

    private void loop(int caller, Tally tally) {
        Taker taker = taker(caller);
        boolean selling = !job.text("stock").isEmpty();
        RBucket<String> sold =
                selling ? PODS.of(job, caller).getBucket(job.text("name") + ":sold") : null;
        for (long asked = System.nanoTime(); !tally.over(asked); asked = tally.released()) {
            Runnable release = taker.take();
            tally.granted(asked);
            referee.enter();
            if (selling) {
                sold.set(Long.toString(Long.parseLong(sold.get()) + 1));
            }
            referee.leave();
            release.run();
        }
    }

    private static void chain(
            RLock lock, long owner, Tally tally, long asked, CompletableFuture<Void> done) {
        if (tally.over(asked)) {
            done.complete(null);
            return;
        }
        lock.lockAsync(owner)
                .thenCompose(
                        nothing -> {
                            tally.granted(asked);
                            return lock.unlockAsync(owner);
                        })
                .whenComplete(
                        (nothing, error) -> {
                            if (error == null) {
                                chain(lock, owner, tally, tally.released(), done);
                            } else {
                                done.completeExceptionally(error);
                            }
                        });
    }

    private Taker taker(int caller) {
        if (isOurs() && Features.areIn(job)) {
            return new Features(PODS.sidelock(job, caller), job, job.nameOf(caller))::take;
        }
        if (job.text("mode").equals("permits")) {
            RPermitExpirableSemaphore semaphore = semaphore(caller);
            return () -> takePermit(semaphore);
        }
        Lock lock =
                isOurs() ? PODS.sidelock(job, caller).getLock(job.nameOf(caller)) : lock(caller);
        Runnable unlock = lock::unlock;
        return () -> {
            lock.lock();
            return unlock;
        };
    }

    private static Runnable takePermit(RPermitExpirableSemaphore semaphore) {
        try {
            String permit = semaphore.acquire(PERMIT_SECONDS, TimeUnit.SECONDS);
            return () -> semaphore.release(permit);
        } catch (InterruptedException error) {
            throw new IllegalStateException(error);
        }
    }

    private RLock lock(int caller) {
        RedissonClient pod = PODS.of(job, caller);
        String name = job.nameOf(caller);
        return job.text("mode").equals("shared")
                ? pod.getReadWriteLock(name).readLock()
                : pod.getLock(name);
    }

    private RPermitExpirableSemaphore semaphore(int caller) {
        return PODS.of(job, caller).getPermitExpirableSemaphore(job.nameOf(caller));
    }
}
