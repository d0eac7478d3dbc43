package io.sidelock;

import com.sun.security.auth.module.UnixSystem;
import java.io.IOException;
import java.net.BindException;
import java.net.InetSocketAddress;
import java.net.StandardProtocolFamily;
import java.net.StandardSocketOptions;
import java.net.UnixDomainSocketAddress;
import java.net.UnknownHostException;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import jdk.net.ExtendedSocketOptions;

/**
 * Where the sidecar listens: a host and a port, or else a path. The per-user path may lie in /tmp,
 * where anybody could listen and grant any lock, so its peer is checked.
 */
record Address(String place, int port, boolean isPerUser) {
  private static final Path STANDARD = Path.of("/run/sidelock/sidelock.sock");
  private static final Pattern TCP =
      Pattern.compile("(?i)tcp://(\\[[^]]+]|[^:/@\\s]+):0*([1-9]\\d{0,4})/?");
  private static final Pattern MISTAKE = Pattern.compile("(?i)[\"']|tcp:|[^/]*:(/|\\d[^/]*$)");
  private static final int PATH_BYTES_MAX = 106; // Java's, which is one less than Linux's
  private static final int CONNECT_MILLIS = 1000;

  /** Chooses as the sidecar does. `given` may be null. */
  static Address of(String given) {
    String text = clean(given).isEmpty() ? clean(System.getenv("SIDELOCK_SOCKET")) : clean(given);
    Matcher tcp = TCP.matcher(text);
    if (tcp.matches() && Integer.parseInt(tcp.group(2)) < 65536) {
      return new Address(tcp.group(1), Integer.parseInt(tcp.group(2)), false);
    }
    if (MISTAKE.matcher(text).lookingAt()) {
      throw new IllegalArgumentException(
          "write the sidecar's address without quotes, as tcp://HOST:PORT or a path such as "
              + STANDARD);
    }
    Address address =
        text.isEmpty() ? byDefault() : new Address(Path.of(text).toString(), 0, false);
    if (address.place.getBytes(StandardCharsets.UTF_8).length > PATH_BYTES_MAX) {
      throw new IllegalArgumentException("the socket path is over 106 bytes; use a shorter one");
    }
    return address;
  }

  private static String clean(String text) {
    return text == null ? "" : text.strip().replaceFirst("(?i)^unix:(//)?", "");
  }

  private static Address byDefault() {
    if (Files.exists(STANDARD.getParent()) || userId().equals("0")) {
      return new Address(STANDARD.toString(), 0, false);
    }
    String runtime = System.getenv().getOrDefault("XDG_RUNTIME_DIR", "");
    String folder = runtime.startsWith("/") ? runtime + "/sidelock" : "/tmp/sidelock-" + userId();
    return new Address(folder + "/sidelock.sock", 0, true);
  }

  /** UnixSystem comes second, as it takes a user with no entry in /etc/passwd for root. */
  private static String userId() {
    try {
      String status = Files.readString(Path.of("/proc/self/status"), StandardCharsets.ISO_8859_1);
      return status.replaceFirst("(?s).*\nUid:\\s+\\d+\\s+(\\d+).*", "$1");
    } catch (IOException notLinux) {
      boolean isWindows = System.getProperty("os.name").startsWith("Windows");
      return isWindows ? "0" : Long.toString(new UnixSystem().getUid());
    }
  }

  /** A channel that does not block; this call may, for TCP. It may throw AccessDeniedException. */
  SocketChannel connect() throws IOException {
    if (isPerUser && Files.exists(STANDARD)) {
      return new Address(STANDARD.toString(), 0, false).connect();
    }
    SocketChannel channel =
        port > 0 ? SocketChannel.open() : SocketChannel.open(StandardProtocolFamily.UNIX);
    try {
      if (port > 0) {
        channel.setOption(StandardSocketOptions.TCP_NODELAY, true);
        channel.socket().connect(new InetSocketAddress(place, port), CONNECT_MILLIS);
        channel.configureBlocking(false);
      } else {
        connectToPath(channel);
      }
      return channel;
    } catch (IOException error) {
      channel.close();
      throw explain(error);
    }
  }

  private void connectToPath(SocketChannel channel) throws IOException {
    channel.configureBlocking(false);
    if (!channel.connect(UnixDomainSocketAddress.of(place)) && !channel.finishConnect()) {
      throw new IOException("it accepts no more connections");
    }
    if (isPerUser) {
      var users = FileSystems.getDefault().getUserPrincipalLookupService();
      var peer = channel.getOption(ExtendedSocketOptions.SO_PEERCRED).user();
      if (!peer.equals(users.lookupPrincipalByName(userId()))) {
        throw new AccessDeniedException(
            "another user listens there; remove it, or set SIDELOCK_SOCKET");
      }
    }
  }

  private IOException explain(IOException error) {
    String where = port > 0 ? "tcp://" + place + ":" + port : place;
    String start = "cannot reach the sidecar at " + where + ": ";
    if (error instanceof AccessDeniedException) {
      return new AccessDeniedException(start + error.getMessage());
    }
    if (port == 0 && error instanceof BindException) { // Java's word for EACCES
      return new AccessDeniedException(
          start + "permission denied; run in its group, or widen sidelockd's --socket-mode");
    }
    String cause = error instanceof UnknownHostException ? "no such host" : error.getMessage();
    return new IOException(start + cause + "; start sidelockd, or set SIDELOCK_SOCKET");
  }
}
