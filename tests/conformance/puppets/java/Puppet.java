import com.google.gson.Gson;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import io.sidelock.BusyException;
import io.sidelock.DoneException;
import io.sidelock.Lease;
import io.sidelock.LockOptions;
import io.sidelock.LostException;
import io.sidelock.Sidelock;
import io.sidelock.UnavailableException;
import io.sidelock.Watch;
import io.sidelock.v1.Holder;
import io.sidelock.v1.LeaseStatus;
import io.sidelock.v1.Lock;
import io.sidelock.v1.StatusResponse;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Makes the Java package's calls as it is told. ../../README.md has the protocol. */
public final class Puppet {
  private static final Gson JSON = new Gson();
  private static final ExecutorService ANY_THREAD = Executors.newCachedThreadPool();

  private final Sidelock client;
  private final Map<Long, Lease> leases = new ConcurrentHashMap<>();
  private final Map<Long, Call> calls = new ConcurrentHashMap<>();
  private final Map<String, ExecutorService> owners = new HashMap<>();

  private interface Work {
    Map<String, ?> run() throws InterruptedException;
  }

  /** A cancel is an interrupt, which may come before the call has a thread. */
  private static final class Call {
    private Thread thread;
    private boolean isCancelled;

    synchronized void runOn(Thread next) {
      thread = next;
      if (isCancelled) {
        cancel();
      }
    }

    synchronized void cancel() {
      isCancelled = true;
      if (thread != null) {
        thread.interrupt();
      }
    }
  }

  private Puppet(Sidelock client) {
    this.client = client;
  }

  public static void main(String[] arguments) throws IOException {
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    Puppet[] present = {new Puppet(new Sidelock())};
    for (String line; (line = input.readLine()) != null; ) {
      JsonObject order = JsonParser.parseString(line).getAsJsonObject();
      long id = order.get("id").getAsLong();
      if (text(order, "call").equals("open")) {
        present[0].owners.values().forEach(ExecutorService::shutdown);
        answer(
            id,
            () -> {
              present[0] = new Puppet(new Sidelock(text(order, "address")));
              return Map.of();
            });
      } else {
        present[0].start(id, order);
      }
    }
    present[0].client.close();
    System.exit(0);
  }

  private void start(long id, JsonObject order) {
    if (text(order, "call").equals("cancel")) {
      calls.getOrDefault(order.get("target").getAsLong(), new Call()).cancel();
      answer(id, Map::of);
      return;
    }
    Call call = new Call();
    calls.put(id, call);
    String owner = text(order, "owner");
    ExecutorService threads =
        owner.isEmpty()
            ? ANY_THREAD
            : owners.computeIfAbsent(owner, name -> Executors.newSingleThreadExecutor());
    threads.execute(
        () -> {
          call.runOn(Thread.currentThread());
          answer(id, () -> perform(id, order));
          call.runOn(null);
          calls.remove(id);
        });
  }

  private Map<String, ?> perform(long id, JsonObject order) throws InterruptedException {
    Lease lease = order.has("lease") ? leases.get(order.get("lease").getAsLong()) : null;
    switch (text(order, "call")) {
      case "lock":
        return lock(id, order);
      case "state":
        Duration left = lease.validFor();
        return Map.of("held", !left.isZero(), "valid_for_ms", left.toMillis());
      case "status":
        return describe(client.status());
      case "inspect":
        return describe(client.inspect(text(order, "name")));
      case "watch":
        watch(id, text(order, "name"));
        break;
      case "unlock":
        unlock(lease, isSet(order, "succeeded"));
        break;
      case "downgrade":
        lease.downgrade();
        break;
      case "shutdown":
        client.shutdown();
        break;
      case "close":
        client.close();
        break;
      default:
        throw new UnsupportedOperationException("no such call");
    }
    return Map.of();
  }

  private Map<String, ?> lock(long id, JsonObject order) throws InterruptedException {
    String[] names = JSON.fromJson(order.get("names"), String[].class);
    LockOptions options = LockOptions.DEFAULT;
    if (names.length > 1) {
      options = options.moreNames(Arrays.copyOfRange(names, 1, names.length));
    }
    Duration wait = Sidelock.FOREVER;
    for (String field : order.keySet()) {
      Duration time = Duration.ofMillis(field.endsWith("_ms") ? order.get(field).getAsLong() : 0);
      switch (field) {
        case "wait_ms" -> wait = time;
        case "permits" -> options = options.permits(order.get(field).getAsInt());
        case "max_hold_ms" -> options = options.maxHold(time);
        case "min_hold_ms" -> options = options.minHold(time);
        case "crash_delay_ms" -> options = options.crashDelay(time);
        case "once_ms" -> options = options.once(time);
        case "value" -> options = options.value(text(order, field));
        default -> {}
      }
    }
    options = isSet(order, "shared") ? options.shared() : options;
    options = text(order, "owner").isEmpty() ? options.owner("") : options;
    Lease lease = client.lock(names.length == 0 ? "" : names[0], wait, options);
    leases.put(id, lease);
    lease.onLoss(
        loss -> {
          String reason = loss.reason().name().toLowerCase(Locale.ROOT);
          say(Map.of("lost", id, "reason", reason, "stop_within_ms", loss.stopWithin().toMillis()));
        });
    return Map.of("token", lease.token());
  }

  private static void unlock(Lease lease, boolean hasSucceeded) {
    try {
      if (hasSucceeded) {
        lease.markDone();
      }
    } finally {
      lease.unlock();
    }
  }

  private void watch(long id, String name) throws InterruptedException {
    try (Watch watch = client.watch(name)) {
      while (true) {
        Map<String, Object> event = new HashMap<>(Map.of("id", id, "more", true, "result", "ok"));
        try {
          event.putAll(describe(watch.next(Sidelock.FOREVER).orElseThrow()));
        } catch (UnavailableException outage) {
          event.putAll(describe(outage));
        }
        say(event);
      }
    }
  }

  private static Map<String, ?> describe(StatusResponse status) {
    return Map.of(
        "identity", status.getIdentity(),
        "held", status.getHeld(),
        "waiting", status.getWaiting(),
        "leases", status.getLeasesList().stream().map(Puppet::describe).toList());
  }

  private static Map<String, ?> describe(LeaseStatus lease) {
    return Map.of(
        "names", lease.getNamesList(),
        "token", lease.getToken(),
        "client", lease.getClient(),
        "value", lease.getValue());
  }

  private static Map<String, ?> describe(Lock lock) {
    var holders = lock.getHoldersList().stream().map(Puppet::describe).toList();
    return Map.of("holders", holders, "waiting", lock.getWaitingList());
  }

  private static Map<String, ?> describe(Holder holder) {
    return Map.of(
        "identity", holder.getIdentity(), "token", holder.getToken(), "value", holder.getValue());
  }

  private static Map<String, ?> describe(Exception error) {
    Map<String, Object> fields = new HashMap<>(Map.of("error", String.valueOf(error.getMessage())));
    String result = "crashed";
    if (error instanceof BusyException busy) {
      result = "busy";
      fields.putAll(Map.of("name", busy.name(), "holder", busy.holder()));
      fields.put("remaining_ms", busy.remaining().toMillis());
    } else if (error instanceof DoneException done) {
      result = "done";
      fields.putAll(Map.of("holder", done.holder(), "client", done.client()));
      fields.put("age_ms", done.age().toMillis());
      fields.put("remaining_ms", done.remaining().toMillis());
    } else if (error instanceof UnavailableException) {
      result = "unavailable";
    } else if (error instanceof LostException) {
      result = "lost";
    } else if (error instanceof CancellationException || error instanceof InterruptedException) {
      result = "cancelled";
    } else if (error instanceof IllegalStateException) {
      result = "not held";
    } else if (error instanceof IllegalArgumentException) {
      result = "invalid";
    } else {
      error.printStackTrace();
    }
    fields.put("result", result);
    return fields;
  }

  private static void answer(long id, Work work) {
    Map<String, Object> fields = new HashMap<>(Map.of("id", id, "result", "ok"));
    try {
      fields.putAll(work.run());
    } catch (InterruptedException | RuntimeException error) {
      fields.putAll(describe(error));
    }
    say(fields);
  }

  private static void say(Map<String, ?> fields) {
    System.out.writeBytes((JSON.toJson(fields) + "\n").getBytes(StandardCharsets.UTF_8));
  }

  private static String text(JsonObject order, String field) {
    return order.has(field) ? order.get(field).getAsString() : "";
  }

  private static boolean isSet(JsonObject order, String field) {
    return order.has(field) && order.get(field).getAsBoolean();
  }
}
