import com.google.protobuf.util.JsonFormat;
import io.grpc.ConnectivityState;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.StatusRuntimeException;
import io.sidelock.v1.HoldRequest;
import java.nio.file.Path;
import java.time.Duration;

/**
 * Holds a Sidelock lock for the length of a try block. Copy Lease.java; this shows how to call it.
 *
 * <pre>
 * mvn -q compile dependency:copy-dependencies
 * java -cp 'target/classes:target/dependency/*' Main '{"names": ["stock:42"], "wait": "2s"}' 10
 * </pre>
 */
public final class Main {
  public static void main(String[] arguments) throws Exception {
    HoldRequest.Builder request = HoldRequest.newBuilder();
    JsonFormat.parser().merge(arguments[0], request);
    String socket = System.getenv().getOrDefault("SIDELOCK_SOCKET", "/run/sidelock/sidelock.sock");
    String target = "unix://" + Path.of(socket).toUri().getRawPath();
    ManagedChannel channel =
        Grpc.newChannelBuilder(target, InsecureChannelCredentials.create()).build();
    connect(channel);

    try (Lease lease = Lease.hold(channel, request.build())) {
      System.out.println("holding, with token " + lease.token());
      lease.sleep(Duration.parse("PT" + arguments[1] + "S")); // Your work goes here.
    } catch (Lease.BusyException error) {
      exit(75, "busy: " + error.getMessage());
    } catch (Lease.LostException error) {
      exit(74, "lost: " + error.getMessage());
    } catch (StatusRuntimeException error) {
      exit(69, "failed: " + error.getMessage());
    }
    exit(0, "released");
  }

  // The time that a request takes to reach the sidecar comes off its lease, and a new JVM is slow.
  private static void connect(ManagedChannel channel) throws InterruptedException {
    for (int waits = 0; waits < 300 && !isSettled(channel.getState(true)); waits++) {
      Thread.sleep(10);
    }
  }

  private static boolean isSettled(ConnectivityState state) {
    return state == ConnectivityState.READY || state == ConnectivityState.TRANSIENT_FAILURE;
  }

  private static void exit(int status, String message) {
    System.out.println(message);
    System.exit(status);
  }
}
