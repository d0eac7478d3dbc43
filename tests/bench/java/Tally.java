import java.util.Arrays;
import java.util.List;
import java.util.stream.LongStream;

/** What one caller measured. See ../c/tally.h. */
final class Tally {
    private final LongStream.Builder waits = LongStream.builder();
    private final long end;
    private long pairs;
    private boolean everGranted;

    Tally(long end) {
        this.end = end;
    }

    boolean over(long now) {
        return now - end >= 0 && everGranted;
    }

    void granted(long asked) {
        waits.add(Math.min(System.nanoTime() - asked, Math.max(end - asked, 0)));
        everGranted = true;
    }

    /** Returns the time, at which the caller asks again. */
    long released() {
        long now = System.nanoTime();
        if (!over(now)) {
            pairs++;
        }
        return now;
    }

    static String report(List<Tally> tallies, int overlaps, long compilingMillis) {
        long[] all = tallies.stream().flatMapToLong(tally -> tally.waits.build()).toArray();
        Arrays.sort(all);
        return String.format(
                "{\"pairs\": %d, \"grants\": %d, \"overlaps\": %d, \"compiling_ms\": %d,"
                        + " \"p50_ns\": %d, \"p99_ns\": %d, \"worst_ns\": %d}",
                tallies.stream().mapToLong(tally -> tally.pairs).sum(),
                all.length,
                overlaps,
                compilingMillis,
                all[all.length / 2],
                all[(int) (all.length * 99L / 100)],
                all[all.length - 1]);
    }
}
