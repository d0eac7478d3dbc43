// Where the sidecar is: as common/socket_path.c chooses, or at tcp://HOST:PORT.
'use strict';

const fs = require('node:fs');
const path = require('node:path');

const { InvalidError } = require('./errors.js');

/** @typedef {{path: string, perUser?: boolean} | {host: string, port: number}} Address */

const DEFAULT_SOCKET = '/run/sidelock/sidelock.sock';
const START_IT = 'start sidelockd, or set SIDELOCK_SOCKET to its socket';
const DENIED = "permission denied; run in the socket's group, or widen sidelockd's --socket-mode";
/** @type {Record<string, string>} */
const REMEDIES = {
  ENOENT: `the socket does not exist; ${START_IT}`,
  ENOTDIR: `the socket does not exist; ${START_IT}`,
  ECONNREFUSED: `nothing listens there; ${START_IT}`,
  EACCES: DENIED,
  EPERM: DENIED,
  EAGAIN: 'it accepts no more connections; it may be frozen or at its limit',
};

const clean = (text = '') => text.trim().replace(/^unix:(\/\/)?/i, '');

/** @param {string | undefined} given @returns {Address} */
function resolveAddress(given, env = process.env, user = process.geteuid?.()) {
  const chosen = clean(given) || clean(env.SIDELOCK_SOCKET);
  if (/^tcp:\/\//i.test(chosen)) {
    const [, name, bracketed, port] = /^tcp:\/\/(?:([^/:[\]]+)|\[([^/\]]+)\]):(\d+)\/?$/i.exec(chosen) ?? [];
    if (Number(port) >= 1 && Number(port) <= 65535) return { host: name ?? bracketed, port: Number(port) };
    throw new InvalidError('a TCP address needs a host and a port, as in tcp://127.0.0.1:7479');
  }
  if (/^["']|^[^/]*:(\/|\d[^/:]*$)/.test(chosen)) {
    throw new InvalidError(
      `write the sidecar's address with no quotes, as a path such as ${DEFAULT_SOCKET} or as tcp://HOST:PORT`,
    );
  }
  const address = { path: chosen || DEFAULT_SOCKET, perUser: false };
  if (!chosen && user && !fs.existsSync(path.dirname(DEFAULT_SOCKET))) {
    const folder = env.XDG_RUNTIME_DIR?.startsWith('/') ? `${env.XDG_RUNTIME_DIR}/sidelock` : `/tmp/sidelock-${user}`;
    Object.assign(address, { path: `${folder}/sidelock.sock`, perUser: true });
  }
  if (Buffer.byteLength(address.path) > 107) {
    throw new InvalidError("the socket path is over the system's 107 bytes; use a shorter one");
  }
  return address;
}

/** The options for net.connect. Throws for a socket that another user could have made. @param {Address} address */
function connectOptions(address) {
  if (!('path' in address)) return { ...address, noDelay: true };
  // A sidecar that started after this process may have made the default socket since.
  if (address.perUser && fs.existsSync(DEFAULT_SOCKET)) return { path: DEFAULT_SOCKET };
  for (const part of address.perUser ? [path.dirname(address.path), address.path] : []) {
    const found = fs.lstatSync(part);
    if (found.uid !== process.geteuid?.() || (found.isDirectory() && found.mode & 0o022)) {
      const message = `another user may listen there; remove ${part}, or set SIDELOCK_SOCKET`;
      throw Object.assign(new Error(message), { code: 'FOREIGN' });
    }
  }
  return { path: address.path };
}

/** Gives the cause and the remedy, and whether waiting is unlikely to help. @param {Address} address */
function explainFailure(address, /** @type {any} */ { code, message }) {
  const place = 'path' in address ? address.path : `${address.host}:${address.port}`;
  return {
    cause: `cannot reach the sidecar at ${place}: ${REMEDIES[code] ?? message}`,
    forbidden: ['EACCES', 'EPERM', 'FOREIGN'].includes(code),
  };
}

module.exports = { connectOptions, explainFailure, resolveAddress };
