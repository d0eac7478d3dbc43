// The messages of locks.proto, in the frames of containerd's ttrpc.
'use strict';

const { Root, Writer } = require('protobufjs/light');

const { InvalidError, LostError, NotHeldError, UnavailableError } = require('./errors.js');

/** @typedef {{stream: number, isAnswer: boolean, code: number, message: string, payload: Uint8Array}} Frame */
/** @typedef {'OpenSession' | 'Acquire' | 'Release' | 'Downgrade' | 'Status' | 'Inspect' | 'Watch'} Method */

const HEADER_SIZE = 10;
const DATA_SIZE_MAX = 4 << 20;
const [TYPE_REQUEST, TYPE_RESPONSE, TYPE_DATA] = [1, 2, 3];
const [FLAG_REMOTE_CLOSED, FLAG_NO_DATA] = [1, 4];
/** A connection's one stream of events, be it a session or a watch, has this id. */
const EVENT_STREAM = 1;
const NOTHING = Buffer.alloc(0);

/** These are gRPC's status codes. */
const Code = { CANCELLED: 1, INVALID_ARGUMENT: 3, NOT_FOUND: 5, FAILED_PRECONDITION: 9, ABORTED: 10, UNAVAILABLE: 14 };

const SILENT = 'the sidecar did not answer in time; it may be frozen or short of CPU';
const GONE = 'the sidecar closed the connection; it may have stopped or restarted';
const MALFORMED = "the sidecar's answer is malformed; check that the socket is sidelockd's";

const root = Root.fromJSON(require('./messages.json'));
const envelope = Root.fromJSON({
  nested: {
    Status: { fields: { code: { type: 'int32', id: 1 }, message: { type: 'string', id: 2 } } },
    Response: { fields: { status: { type: 'Status', id: 1 }, payload: { type: 'bytes', id: 2 } } },
  },
}).lookupType('Response');

const methods = Object.fromEntries(
  root.resolveAll().lookupService('sidelock.v1.Locks').methodsArray.map(({ name, requestType, responseType }) => {
    // A request's envelope has the service, the method, and then the payload, which is field 3.
    const start = Writer.create().uint32(0x0a).string('sidelock.v1.Locks').uint32(0x12).string(name).uint32(0x1a);
    const prefix = Buffer.concat([Buffer.alloc(HEADER_SIZE), start.finish()]);
    return [name, { prefix, request: root.lookupType(requestType), response: root.lookupType(responseType) }];
  }),
);

/** @param {number} stream @param {Method} method @param {object} request */
function requestFrame(stream, method, request) {
  const { prefix, request: type } = methods[method];
  const payload = type.encodeDelimited(request).finish();
  const frame = Buffer.allocUnsafe(prefix.length + payload.length);
  frame.set(prefix);
  frame.set(payload, prefix.length);
  frame.writeUInt32BE(frame.length - HEADER_SIZE, 0);
  frame.writeUInt32BE(stream, 4);
  frame[8] = TYPE_REQUEST;
  frame[9] = stream === EVENT_STREAM ? FLAG_REMOTE_CLOSED : 0;
  return frame;
}

/** Null if it is malformed. @param {Method} method @param {Frame} frame @returns {any} */
function responseIn(method, frame) {
  try {
    return methods[method].response.decode(frame.payload);
  } catch {
    return null;
  }
}

/** The error for an answer whose code is not 0. @param {Frame} frame */
function refusalIn({ code, message }) {
  message ||= `the sidecar refused the call with code ${code}`;
  if (code === Code.INVALID_ARGUMENT) return new InvalidError(message);
  if (code === Code.FAILED_PRECONDITION) return new NotHeldError(message);
  return code === Code.ABORTED ? new LostError(message) : new UnavailableError(message);
}

/** An answer that stands for one which will never come. @param {number} stream @param {string} message */
const noAnswer = (stream, message) => ({ stream, isAnswer: true, code: Code.UNAVAILABLE, message, payload: NOTHING });

class FrameReader {
  /** @type {Buffer} */
  #input = NOTHING;
  #start = 0;

  /** Frames point into the chunk, so it must not change afterwards. @param {Buffer} chunk */
  add(chunk) {
    this.#input = this.#start < this.#input.length ? Buffer.concat([this.#input.subarray(this.#start), chunk]) : chunk;
    this.#start = 0;
  }

  /** Skips frames that it does not know. @returns {Frame | 'incomplete' | 'malformed'} */
  next() {
    for (const input = this.#input; input.length - this.#start >= HEADER_SIZE; ) {
      const start = this.#start;
      const size = input.readUInt32BE(start);
      if (size > DATA_SIZE_MAX) return 'malformed';
      if (input.length < start + HEADER_SIZE + size) break;
      this.#start += HEADER_SIZE + size;
      const type = input[start + 8];
      const flags = input[start + 9];
      const payload = input.subarray(start + HEADER_SIZE, this.#start);
      const frame = { stream: input.readUInt32BE(start + 4), isAnswer: false, code: 0, message: '', payload };
      if (type === TYPE_RESPONSE) return openEnvelope(frame);
      if (type === TYPE_DATA && !(flags & FLAG_NO_DATA)) return frame;
      if (type === TYPE_DATA && flags & FLAG_REMOTE_CLOSED) return { ...frame, isAnswer: true };
    }
    return 'incomplete';
  }
}

/** @param {Frame} frame */
function openEnvelope(frame) {
  try {
    const { status, payload } = /** @type {any} */ (envelope.decode(frame.payload));
    frame.isAnswer = true;
    frame.code = status?.code ?? 0;
    frame.message = status?.message ?? '';
    frame.payload = payload.length > 0 ? payload : NOTHING;
    return frame;
  } catch {
    return 'malformed';
  }
}

/** @param {number} milliseconds */
function durationOf(milliseconds) {
  const bounded = Math.min(milliseconds, 2 ** 41);
  return { seconds: Math.floor(bounded / 1e3), nanos: Math.floor((bounded % 1e3) * 1e6) };
}

module.exports = {
  Code, EVENT_STREAM, GONE, MALFORMED, SILENT, FrameReader,
  durationOf, methods, noAnswer, refusalIn, requestFrame, responseIn,
};
