import io.grpc.ClientCall;
import io.grpc.Context;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.StatusRuntimeException;
import io.sidelock.v1.Held;
import io.sidelock.v1.HoldRequest;
import io.sidelock.v1.HoldResponse;
import io.sidelock.v1.LocksGrpc;
import io.sidelock.v1.ReleaseRequest;
import io.sidelock.v1.WatchRequest;
import java.util.concurrent.TimeUnit;

/** Usage: Endings SOCKET ENDING. Holds "x" with grpc-java, and ends that when a line arrives. */
public final class Endings {
  private static volatile Held held;

  public static void main(String[] arguments) throws Exception {
    ManagedChannel channel =
        Grpc.newChannelBuilder("unix://" + arguments[0], InsecureChannelCredentials.create())
            .build();
    Context.CancellableContext context = Context.current().withCancellation();
    ClientCall<HoldRequest, HoldResponse> call = context.call(() -> hold(channel));

    System.in.read();
    switch (arguments[1]) {
      case "cancel" -> call.cancel("done", null);
      case "cancel-with-error" -> context.cancel(new IllegalStateException("on purpose"));
      case "release" ->
          LocksGrpc.newBlockingStub(channel)
              .release(
                  ReleaseRequest.newBuilder()
                      .setSessionId(held.getSessionId())
                      .setLeaseId(held.getLease().getLeaseId())
                      .build());
      case "close" -> channel.shutdownNow();
      case "cancel-and-close" -> {
        call.cancel("done", null);
        channel.shutdown();
      }
      case "close-and-exit" -> {
        channel.shutdownNow();
        System.exit(0);
      }
      case "graceful-close" -> {
        channel.shutdown().awaitTermination(200, TimeUnit.MILLISECONDS);
        System.out.println("closing");
        System.in.read();
        channel.shutdownNow();
      }
      case "deadline" -> {
        watchUntilDeadline(channel);
        System.in.read();
        call.cancel("done", null);
      }
      case "exit" -> System.exit(0);
      case "crash" -> Runtime.getRuntime().halt(1);
      default -> throw new IllegalArgumentException("no such ending");
    }
    System.in.read();
  }

  private static ClientCall<HoldRequest, HoldResponse> hold(ManagedChannel channel) {
    ClientCall<HoldRequest, HoldResponse> call =
        channel.newCall(LocksGrpc.getHoldMethod(), io.grpc.CallOptions.DEFAULT);
    call.start(
        new ClientCall.Listener<>() {
          @Override
          public void onMessage(HoldResponse response) {
            held = response.getHeld();
            System.out.println("holding");
          }
        },
        new Metadata());
    call.sendMessage(HoldRequest.newBuilder().addNames("x").build());
    call.halfClose();
    call.request(1);
    return call;
  }

  private static void watchUntilDeadline(ManagedChannel channel) {
    try {
      LocksGrpc.newBlockingStub(channel)
          .withDeadlineAfter(200, TimeUnit.MILLISECONDS)
          .watch(WatchRequest.newBuilder().setName("x").build())
          .forEachRemaining(response -> {});
    } catch (StatusRuntimeException error) {
      System.out.println("expired: " + error.getMessage());
    }
  }
}
