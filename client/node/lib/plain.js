// Reports as plain objects: numbers for integers, words for enums, and milliseconds for durations.
'use strict';

const { Enum, Type } = require('protobufjs/light');

/** @import { Field, Long } from 'protobufjs' */

/** @param {Long} long */
const numberOf = (long) => (long.unsigned ? long.high >>> 0 : long.high) * 2 ** 32 + (long.low >>> 0);

/** @param {import('../types/wire').Duration | undefined} duration */
const millisecondsOf = (duration) => (duration ? numberOf(duration.seconds) * 1e3 + duration.nanos / 1e6 : 0);

/** @param {Field} field */
const isDuration = (field) => field.type === 'google.protobuf.Duration';

/** @param {Field} field */
const plainName = (field) => (isDuration(field) ? `${field.name}Ms` : field.name);

/** Makes "max_hold" of LOSS_REASON_MAX_HOLD. @param {Enum} type @param {string} name */
const plainValueName = (type, name) => name.slice(type.valuesById[0].length - 'UNSPECIFIED'.length).toLowerCase();

/** @param {Field} field @param {any} value @returns {unknown} */
function plainValue(field, value) {
  const type = field.resolvedType;
  if (isDuration(field)) return millisecondsOf(value);
  if (type instanceof Type) return plainMessage(type, value);
  if (type instanceof Enum) return plainValueName(type, type.valuesById[value] ?? type.valuesById[0]);
  return field.long ? numberOf(value) : value;
}

/** @param {Type} type @param {any} message @returns {any} */
function plainMessage(type, message) {
  /** @type {Record<string, unknown>} */
  const plain = {};
  for (const field of type.fieldsArray) {
    const value = message[field.name];
    if (field.repeated) plain[plainName(field)] = Array.from(value, (each) => plainValue(field, each));
    else if (value !== null && value !== undefined) plain[plainName(field)] = plainValue(field, value);
  }
  return plain;
}

module.exports = { isDuration, millisecondsOf, numberOf, plainMessage, plainName, plainValueName };
