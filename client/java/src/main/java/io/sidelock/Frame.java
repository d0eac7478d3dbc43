package io.sidelock;

import com.google.protobuf.ByteString;
import com.google.protobuf.CodedInputStream;
import com.google.protobuf.CodedOutputStream;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.MessageLite;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Set;
import java.util.concurrent.CancellationException;

/** What ttrpc brings: one message of a stream, or else the last word on a call. No I/O. */
record Frame(int stream, boolean isLast, int code, String message, ByteString payload) {
  static final int OK = 0;
  static final int CANCELLED = 1;
  static final int INVALID_ARGUMENT = 3;
  static final int NOT_FOUND = 5;
  static final int FAILED_PRECONDITION = 9;
  static final int ABORTED = 10;
  static final Set<String> STREAMING = Set.of("OpenSession", "Watch");

  private static final int HEADER_SIZE = 10;
  private static final int SIZE_MAX = 4 << 20;
  private static final int REQUEST = 1;
  private static final int RESPONSE = 2;
  private static final int DATA = 3;
  private static final int REMOTE_CLOSED = 1;
  private static final int NO_DATA = 4;
  private static final String SERVICE = "sidelock.v1.Locks";

  /** Why the call was refused. */
  String cause() {
    return message.isEmpty() ? "the sidecar ended the call with code " + code : message;
  }

  /** The exception for a refused call. */
  RuntimeException refusal() {
    return switch (code) {
      case INVALID_ARGUMENT -> new IllegalArgumentException(SidelockException.printable(cause()));
      case CANCELLED -> new CancellationException(SidelockException.printable(cause()));
      default -> new UnavailableException(cause());
    };
  }

  static byte[] request(int stream, String method, MessageLite request) {
    int size =
        CodedOutputStream.computeStringSize(1, SERVICE)
            + CodedOutputStream.computeStringSize(2, method)
            + CodedOutputStream.computeMessageSize(3, request);
    byte[] frame = new byte[HEADER_SIZE + size];
    int flags = STREAMING.contains(method) ? REMOTE_CLOSED : 0;
    ByteBuffer.wrap(frame).putInt(size).putInt(stream).put((byte) REQUEST).put((byte) flags);
    try {
      CodedOutputStream out = CodedOutputStream.newInstance(frame, HEADER_SIZE, size);
      out.writeString(1, SERVICE);
      out.writeString(2, method);
      out.writeMessage(3, request);
    } catch (IOException impossible) {
      throw new UncheckedIOException(impossible);
    }
    return frame;
  }

  /** Takes the next frame of a known kind, or returns null if none is complete. */
  static Frame take(ByteBuffer in) throws IOException {
    while (in.remaining() >= HEADER_SIZE) {
      int size = in.getInt(in.position());
      if (size < 0 || size > SIZE_MAX) {
        throw new InvalidProtocolBufferException("a frame is over 4 MiB");
      }
      if (in.remaining() < HEADER_SIZE + size) {
        break;
      }
      int stream = in.position(in.position() + Integer.BYTES).getInt();
      int kind = in.get();
      int flags = in.get();
      ByteString data = ByteString.copyFrom(in, size);
      if (kind == RESPONSE) {
        return response(stream, data.newCodedInput());
      }
      if (kind == DATA && (flags & (NO_DATA | REMOTE_CLOSED)) != NO_DATA) {
        return new Frame(stream, (flags & NO_DATA) != 0, OK, "", data);
      }
    }
    return null;
  }

  private static Frame response(int stream, CodedInputStream in) throws IOException {
    int code = OK;
    String message = "";
    ByteString payload = ByteString.EMPTY;
    for (int tag; (tag = in.readTag()) != 0; ) {
      if (tag == (1 << 3 | 2)) {
        CodedInputStream status = in.readBytes().newCodedInput();
        for (int inner; (inner = status.readTag()) != 0; ) {
          switch (inner) {
            case 1 << 3 -> code = status.readInt32();
            case 2 << 3 | 2 -> message = status.readString();
            default -> status.skipField(inner);
          }
        }
      } else if (tag == (2 << 3 | 2)) {
        payload = in.readBytes();
      } else {
        in.skipField(tag);
      }
    }
    return new Frame(stream, true, code, message, payload);
  }
}
