package io.sidelock;

import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.MessageLite;
import com.google.protobuf.Parser;
import java.io.IOException;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.ClosedSelectorException;
import java.nio.channels.Selector;

/**
 * A connection for reports, one call at a time. Only a hang-up ends a stream of ttrpc, so these
 * stay off the connection that holds the locks. Any thread may close it.
 */
final class Query implements AutoCloseable {
  private final Selector selector;
  private final Connection connection;
  private int stream = -1;
  private boolean isStreaming;

  Query(Address address) throws InterruptedException {
    Selector opened = null;
    try {
      selector = opened = Selector.open();
      connection = new Connection(address.connect(), selector);
    } catch (IOException error) {
      Connection.closeQuietly(opened);
      if (Thread.interrupted()) {
        throw new InterruptedException();
      }
      throw new UnavailableException(error.getMessage());
    }
  }

  <T> T call(String method, MessageLite request, Parser<T> parser) throws InterruptedException {
    send(method, request);
    T answer = receive(parser, Session.PATIENCE);
    if (answer == null) {
      throw new UnavailableException(Session.SILENT);
    }
    return answer;
  }

  void send(String method, MessageLite request) {
    stream += 2;
    isStreaming = Frame.STREAMING.contains(method);
    connection.append(Frame.request(stream, method, request));
  }

  /** The call's next message, or null if none comes in time. */
  <T> T receive(Parser<T> parser, long wait) throws InterruptedException {
    long start = System.nanoTime();
    try {
      for (long left = wait; ; left = wait - (System.nanoTime() - start)) {
        if (Thread.interrupted()) {
          throw new InterruptedException();
        }
        connection.flush();
        Frame frame = nextFrame();
        if (frame != null && frame.code() != Frame.OK) {
          throw frame.refusal();
        } else if (frame != null && frame.isLast() && isStreaming) {
          throw new UnavailableException(Session.GONE);
        } else if (frame != null) {
          return parser.parseFrom(frame.payload());
        } else if (left <= 0) {
          return null;
        }
        selector.select(key -> {}, left / Nanos.MILLISECOND + 1);
      }
    } catch (InvalidProtocolBufferException malformed) {
      throw new UnavailableException(Session.GARBLED);
    } catch (IOException | ClosedSelectorException | CancelledKeyException ended) {
      throw new UnavailableException(Session.GONE);
    }
  }

  private Frame nextFrame() throws IOException {
    for (boolean hasMore = true; ; hasMore = connection.fill()) {
      for (Frame frame; (frame = connection.next()) != null; ) {
        if (frame.stream() == stream) {
          return frame;
        }
      }
      if (!hasMore) {
        return null;
      }
    }
  }

  @Override
  public void close() {
    connection.close();
    Connection.closeQuietly(selector);
  }
}
