import io.sidelock.Lease;
import io.sidelock.Sidelock;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Usage: Stock REDIS_PORT. Sells with a plain GET and SET from eight threads, once told to. */
public final class Stock {
  private static final int SELLERS = 8;

  private Stock() {}

  public static void main(String[] arguments) throws Exception {
    ExecutorService threads = Executors.newFixedThreadPool(SELLERS);
    try (Sidelock client = new Sidelock()) {
      Callable<Integer> seller = () -> sellAll(client, Integer.parseInt(arguments[0]));
      System.out.println("ready");
      System.in.read();
      int sold = 0;
      for (var each : threads.invokeAll(Collections.nCopies(SELLERS, seller))) {
        sold += each.get();
      }
      System.out.println("sold " + sold);
    } finally {
      threads.shutdown();
    }
  }

  private static int sellAll(Sidelock client, int port) throws IOException, InterruptedException {
    try (Socket redis = new Socket(InetAddress.getLoopbackAddress(), port)) {
      var in =
          new BufferedReader(new InputStreamReader(redis.getInputStream(), StandardCharsets.UTF_8));
      for (int sold = 0; ; sold++) {
        try (Lease lease = client.lock("stock", Sidelock.FOREVER)) {
          ask(redis, in, "GET stock");
          int left = Integer.parseInt(in.readLine());
          if (left == 0) {
            return sold;
          }
          ask(redis, in, "SET stock " + (left - 1));
          ask(redis, in, "RPUSH tokens " + lease.token());
        }
      }
    }
  }

  private static void ask(Socket redis, BufferedReader in, String command) throws IOException {
    redis.getOutputStream().write((command + "\r\n").getBytes(StandardCharsets.UTF_8));
    in.readLine();
  }
}
