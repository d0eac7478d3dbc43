import io.sidelock.Sidelock;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.client.codec.StringCodec;
import org.redisson.config.Config;
import org.redisson.config.TransportMode;

/** Clients, one for each pod, kept from job to job so that they stay warm. */
final class Pods {
    private final Map<String, RedissonClient> clients = new ConcurrentHashMap<>();
    private final Map<String, Sidelock> sidelocks = new ConcurrentHashMap<>();

    Sidelock sidelock(Job job, int caller) {
        return sidelocks.computeIfAbsent(job.pods().get(caller % job.pods().size()), Sidelock::new);
    }

    /** A pod's pool starts with a connection for each of its callers. */
    RedissonClient of(Job job, int caller) {
        int count = job.pods().size();
        int pod = caller % count;
        int connections = Math.max(1, job.number("callers") / count);
        String address = job.pods().get(pod);
        return clients.computeIfAbsent(
                pod + " " + connections + " " + address, key -> connect(address, connections));
    }

    private static RedissonClient connect(String address, int connections) {
        Config config = new Config();
        config.setCodec(StringCodec.INSTANCE);
        config.setTransportMode(TransportMode.EPOLL);
        // The default is 32, which only adds switches on a small machine.
        config.setNettyThreads(Math.max(1, Runtime.getRuntime().availableProcessors() / 2));
        config.useSingleServer()
                .setAddress("redis://" + address)
                .setConnectionMinimumIdleSize(connections)
                .setConnectionPoolSize(2 * connections + 2) // each unlock deletes its latch later
                .setTimeout(30_000)
                // The driver is stopped between its turns, which must not look like an outage.
                .setPingConnectionInterval(0)
                .setIdleConnectionTimeout(3_600_000);
        return Redisson.create(config);
    }
}
