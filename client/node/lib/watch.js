// Following one name. Each watch has a connection of its own, as closing one is ttrpc's only way to end a stream.
'use strict';

const net = require('node:net');
const { setTimeout: sleep } = require('node:timers/promises');

const { onAbort } = require('./abort.js');
const { connectOptions, explainFailure } = require('./address.js');
const { SidelockError, UnavailableError } = require('./errors.js');
const { plainMessage } = require('./plain.js');
const { ANSWER_PATIENCE_MS, BACK_OFF_MAX_MS } = require('./session.js');
const wire = require('./wire.js');

/** @import { Address } from './address.js' */
/** @import { WatchEvent } from '../types' */

/**
 * @param {Address} address @param {string} name @param {AbortSignal[]} signals
 * @returns {AsyncGenerator<WatchEvent>}
 */
async function* watch(address, name, signals) {
  const checkSignals = () => signals.forEach((signal) => signal.throwIfAborted());
  for (let isOutageTold = false; ; await sleep(BACK_OFF_MAX_MS)) {
    checkSignals();
    const socket = new net.Socket();
    const stops = signals.map((signal) => onAbort(signal, () => socket.destroy()));
    try {
      for await (const event of eventsOn(socket, address, name)) {
        checkSignals();
        isOutageTold = false;
        yield event;
      }
    } catch (error) {
      checkSignals();
      if (!(error instanceof UnavailableError)) throw error;
      if (!isOutageTold) yield { unavailable: error };
      isOutageTold = true;
    } finally {
      stops.forEach((stop) => stop());
      socket.destroy();
    }
  }
}

/** It ends only by throwing. @param {net.Socket} socket @param {Address} address @param {string} name */
async function* eventsOn(socket, address, name) {
  const patience = setTimeout(() => socket.destroy(new UnavailableError(wire.SILENT)), ANSWER_PATIENCE_MS);
  const frames = new wire.FrameReader();
  try {
    socket.connect(connectOptions(address)).write(wire.requestFrame(wire.EVENT_STREAM, 'Watch', { name }));
    for await (const chunk of socket) {
      frames.add(chunk);
      for (let frame; (frame = frames.next()) !== 'incomplete'; ) {
        if (frame === 'malformed') throw new UnavailableError(wire.MALFORMED);
        if (frame.isAnswer) throw wire.refusalIn(frame);
        const response = wire.responseIn('Watch', frame);
        if (!response) throw new UnavailableError(wire.MALFORMED);
        clearTimeout(patience);
        if (response.lock) yield { lock: plainMessage(wire.methods.Watch.response, response).lock };
        else if (response.event) yield { unavailable: new UnavailableError(response.unavailable) };
      }
    }
  } catch (error) {
    throw error instanceof SidelockError ? error : new UnavailableError(explainFailure(address, error).cause);
  } finally {
    clearTimeout(patience);
  }
  throw new UnavailableError(wire.GONE);
}

module.exports = { watch };
