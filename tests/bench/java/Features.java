import io.sidelock.Lease;
import io.sidelock.LockOptions;
import io.sidelock.Sidelock;
import io.sidelock.Watch;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** One caller of the package, in a job that asks for more than a plain lock. */
final class Features {
    private final Sidelock client;
    private final String name;
    private final String work;
    private final int depth;
    private final boolean reenters;
    private final boolean once;
    private final LockOptions first;
    private final LockOptions inner;
    private final Deque<Lease> leases = new ArrayDeque<>();
    private long begun;

    static boolean areIn(Job job) {
        return Stream.of("work", "names", "name_bytes", "mode", "value_bytes", "once_ms", "depth")
                .anyMatch(job.words()::containsKey);
    }

    Features(Sidelock client, Job job, String unpadded) {
        this.client = client;
        name = unpadded + "-".repeat(Math.max(0, job.number("name_bytes") - unpadded.length()));
        work = job.text("work");
        depth = Math.max(job.number("depth"), 1);
        reenters = !job.text("inner").isEmpty();
        once = job.number("once_ms") > 0;
        String[] more =
                IntStream.range(1, job.number("names"))
                        .mapToObj(extra -> name + ":" + extra)
                        .toArray(String[]::new);
        LockOptions options =
                LockOptions.DEFAULT.moreNames(more).value("v".repeat(job.number("value_bytes")));
        if (once) {
            options = options.once(Duration.ofMillis(job.number("once_ms")));
        } else if (job.number("permits") > 0) {
            options = options.permits(job.number("permits"));
        }
        first = job.text("mode").equals("shared") ? options.shared() : options;
        inner = job.text("inner").equals("shared") ? options.shared() : options;
    }

    Runnable take() {
        try {
            switch (work) {
                case "status" -> client.status();
                case "inspect" -> client.inspect(name);
                case "watch" -> watch();
                default -> lock();
            }
        } catch (InterruptedException error) {
            throw new IllegalStateException(error);
        }
        return this::unlock;
    }

    private void watch() throws InterruptedException {
        try (Watch watch = client.watch(name)) {
            watch.next(Sidelock.FOREVER).orElseThrow();
        }
    }

    private void lock() throws InterruptedException {
        for (int held = 0; held < depth; held++) {
            String chosen = once || (held > 0 && !reenters) ? name + "/" + begun++ : name;
            leases.push(client.lock(chosen, Sidelock.FOREVER, held > 0 ? inner : first));
        }
    }

    private void unlock() {
        for (Lease lease; (lease = leases.poll()) != null; ) {
            if (once) {
                lease.markDone();
            }
            lease.unlock();
        }
    }
}
