package io.sidelock;

import java.io.Closeable;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;

/**
 * Frames on a socket, for one thread at a time. It never blocks, and that is what lets any thread
 * use it: an interrupt closes a blocking channel, which would free every lock.
 */
final class Connection implements AutoCloseable {
  private static final int BUFFER_SIZE = 32 << 10;

  private final SocketChannel channel;
  private final SelectionKey key;
  private ByteBuffer in = ByteBuffer.allocate(BUFFER_SIZE).flip();
  private ByteBuffer out = ByteBuffer.allocate(BUFFER_SIZE).flip();

  Connection(SocketChannel channel, Selector selector) throws IOException {
    this.channel = channel;
    key = channel.register(selector, SelectionKey.OP_READ);
  }

  /** The number of bytes that are not written yet. */
  int backlog() {
    return out.remaining();
  }

  void append(byte[] frame) {
    out = withRoom(out, frame.length);
    int end = out.limit();
    out.limit(end + frame.length).put(end, frame);
  }

  /** Writes what the socket takes, and has the selector report when it takes more. */
  void flush() {
    try {
      // Java copies all that it is given for each write, so a large backlog goes in slices.
      for (int size; (size = Math.min(out.remaining(), BUFFER_SIZE)) > 0; ) {
        int written = channel.write(out.slice(out.position(), size));
        out.position(out.position() + written);
        if (written < size) {
          break;
        }
      }
    } catch (IOException closed) {
      out.position(out.limit()); // Reading finds the end, after what the sidecar still said.
    }
    key.interestOps(SelectionKey.OP_READ | (out.hasRemaining() ? SelectionKey.OP_WRITE : 0));
  }

  /** Reads once, and says whether there may be more. Throws when the connection has ended. */
  boolean fill() throws IOException {
    in = withRoom(in, BUFFER_SIZE / 2);
    int end = in.limit();
    int size = channel.read(ByteBuffer.wrap(in.array(), end, BUFFER_SIZE / 2));
    if (size < 0) {
      throw new EOFException();
    }
    in.limit(end + size);
    return size == BUFFER_SIZE / 2;
  }

  /** The next frame that has been read, or null. Throws if it is malformed. */
  Frame next() throws IOException {
    return Frame.take(in);
  }

  void discardInput() {
    in.position(in.limit());
  }

  /** The same unread bytes, with room for more after them. */
  private static ByteBuffer withRoom(ByteBuffer buffer, int room) {
    if (buffer.capacity() - buffer.limit() >= room) {
      return buffer;
    }
    int size = Math.max(BUFFER_SIZE, 2 * buffer.remaining() + room);
    return size == buffer.capacity()
        ? buffer.compact().flip()
        : ByteBuffer.allocate(size).put(buffer).flip();
  }

  /** The socket closes when its selector next selects, or is closed. */
  @Override
  public void close() {
    closeQuietly(channel);
  }

  /** Null is harmless. */
  static void closeQuietly(Closeable resource) {
    try {
      if (resource != null) {
        resource.close();
      }
    } catch (IOException error) {
      System.getLogger("io.sidelock").log(System.Logger.Level.DEBUG, "cannot close", error);
    }
  }
}
