import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.redisson.Redisson;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;

/**
 * Plays Redisson's pods in the failover rows, with its defaults. The protocol is described in
 * ../parties.py. An RLock has no way to tell its holder of a loss, so this never says "lost".
 */
public final class Failover {
    private static final long PROBE_MILLISECONDS = 10;
    private static final long RIVAL_MILLISECONDS = 50;

    private final List<RedissonClient> pods = new ArrayList<>();
    private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
    private final AtomicLong owners = new AtomicLong();

    public static void main(String[] arguments) throws IOException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        Thread.currentThread()
                .setUncaughtExceptionHandler(
                        (thread, error) -> {
                            error.printStackTrace();
                            System.exit(1);
                        });
        Failover row = new Failover();
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            if (words[0].equals("stop")) {
                row.stop();
                row = new Failover();
            } else {
                row.play(words[0], connect(words[1], words[2]), words[3]);
            }
        }
        System.exit(0);
    }

    private static RedissonClient connect(String topology, String addresses) {
        String[] urls =
                Arrays.stream(addresses.split(",")).map("redis://"::concat).toArray(String[]::new);
        Config config = new Config();
        switch (topology) {
            case "sentinel" ->
                    config.useSentinelServers().setMasterName("locks").addSentinelAddress(urls);
            case "cluster" -> config.useClusterServers().addNodeAddress(urls);
            default -> config.useSingleServer().setAddress(urls[0]);
        }
        return Redisson.create(config);
    }

    private void play(String part, RedissonClient pod, String name) {
        pods.add(pod);
        switch (part) {
            case "hold" -> {
                pod.getLock(name).lock();
                System.out.println("held");
            }
            case "probe" ->
                    every(
                            PROBE_MILLISECONDS,
                            () -> attempt(pod.getLock(name + ":" + owners.get()), "granted"));
            default -> every(RIVAL_MILLISECONDS, () -> attempt(pod.getLock(name), "entered"));
        }
    }

    private void every(long milliseconds, Runnable action) {
        timer.scheduleWithFixedDelay(action, 0, milliseconds, TimeUnit.MILLISECONDS);
    }

    private void attempt(RLock lock, String report) {
        long owner = owners.incrementAndGet();
        lock.tryLockAsync(owner)
                .thenAccept(
                        granted -> {
                            if (granted) {
                                System.out.println(report);
                                lock.unlockAsync(owner);
                            }
                        });
    }

    private void stop() {
        timer.shutdownNow();
        pods.parallelStream().forEach(RedissonClient::shutdown);
        System.out.println("stopped");
    }
}
