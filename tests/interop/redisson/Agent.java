import java.io.BufferedReader;
import java.io.IOException;
import java.io.Writer;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.redisson.Redisson;
import org.redisson.api.RBucket;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.client.codec.StringCodec;
import org.redisson.config.Config;
import org.redisson.config.ShardedSubscriptionMode;

/**
 * Lets tests drive Redisson. Each connection to its Unix socket is one client with one thread, which
 * answers each line of tab-separated words with one line. One JVM thus serves many tests.
 */
public final class Agent {
    private static final ExecutorService THREADS = Executors.newCachedThreadPool();
    private static final int SELLERS = 4;

    private RedissonClient client;

    public static void main(String[] arguments) throws IOException {
        ServerSocketChannel listener = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
        listener.bind(UnixDomainSocketAddress.of(arguments[0]));
        System.out.println("listening");
        while (true) {
            SocketChannel connection = listener.accept();
            THREADS.submit(() -> new Agent().serve(connection));
        }
    }

    private Void serve(SocketChannel connection) throws IOException {
        try (Writer output = Channels.newWriter(connection, StandardCharsets.UTF_8)) {
            BufferedReader input =
                    new BufferedReader(Channels.newReader(connection, StandardCharsets.UTF_8));
            for (String line; (line = input.readLine()) != null; ) {
                output.write(answer(line.split("\t")) + "\n");
                output.flush();
            }
        } finally {
            client.shutdown(0, 1, TimeUnit.SECONDS);
        }
        return null;
    }

    private String answer(String[] words) {
        try {
            return String.valueOf(
                    switch (words[0]) {
                        case "connect" -> connect(words[1], words[2], Long.parseLong(words[3]));
                        case "sell" -> sell(words[1]);
                        default -> call(words[0], lock(words[2], words[1]));
                    });
        } catch (Exception error) {
            return (error + ": " + error.getCause()).replace('\n', ' ');
        }
    }

    /** The topology is "single", or a Cluster's shardedSubscriptionMode. */
    private String connect(String url, String topology, long watchdogMillis) {
        Config config = new Config().setCodec(StringCodec.INSTANCE).setNettyThreads(2);
        config.setLockWatchdogTimeout(watchdogMillis);
        if (topology.equals("single")) {
            config.useSingleServer().setAddress(url).setConnectionMinimumIdleSize(1);
        } else {
            config.useClusterServers()
                    .addNodeAddress(url)
                    .setShardedSubscriptionMode(ShardedSubscriptionMode.valueOf(topology))
                    .setMasterConnectionMinimumIdleSize(1)
                    .setSlaveConnectionMinimumIdleSize(1);
        }
        client = Redisson.create(config);
        return null;
    }

    private RLock lock(String kind, String name) {
        return switch (kind) {
            case "plain" -> client.getLock(name);
            case "fair" -> client.getFairLock(name);
            case "fenced" -> client.getFencedLock(name);
            case "read" -> client.getReadWriteLock(name).readLock();
            case "write" -> client.getReadWriteLock(name).writeLock();
            default -> throw new IllegalArgumentException(kind);
        };
    }

    private static Object call(String method, RLock lock) throws ReflectiveOperationException {
        return RLock.class.getMethod(method).invoke(lock);
    }

    /** As client/examples/stock.c does. Returns how many it sold. */
    private long sell(String key) throws InterruptedException, ExecutionException {
        RLock lock = client.getLock(key + ":lock");
        RBucket<String> stock = client.getBucket(key);
        Callable<Long> seller =
                () -> {
                    long sold = 0;
                    while (sellOne(lock, stock)) {
                        sold++;
                    }
                    return sold;
                };
        long total = 0;
        for (Future<Long> sold : THREADS.invokeAll(Collections.nCopies(SELLERS, seller))) {
            total += sold.get();
        }
        return total;
    }

    private static boolean sellOne(RLock lock, RBucket<String> stock) {
        lock.lock();
        try {
            long left = Long.parseLong(stock.get());
            if (left > 0) {
                stock.set(Long.toString(left - 1));
            }
            return left > 0;
        } finally {
            lock.unlock();
        }
    }
}
