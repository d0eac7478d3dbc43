import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/** Counts the holders of a contended lock. See ../c/referee.h. */
final class Referee {
    private static final long LINGER_NANOS = 1_000_000;
    private static final long LINGER_EVERY_NANOS = 100_000_000;

    private final int capacity;
    private final AtomicInteger inside = new AtomicInteger();
    private final AtomicInteger overlaps = new AtomicInteger();
    private final AtomicLong lingered = new AtomicLong(System.nanoTime());

    Referee(int capacity) {
        this.capacity = capacity;
    }

    void enter() {
        if (capacity == 0) {
            return;
        }
        if (inside.incrementAndGet() > capacity) {
            overlaps.incrementAndGet();
        }
        long now = System.nanoTime();
        long last = lingered.get();
        if (now - last > LINGER_EVERY_NANOS && lingered.compareAndSet(last, now)) {
            LockSupport.parkNanos(LINGER_NANOS);
        }
    }

    void leave() {
        if (capacity != 0) {
            inside.decrementAndGet();
        }
    }

    int overlaps() {
        return overlaps.get();
    }
}
