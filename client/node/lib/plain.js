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

/** @typedef {(value: any) => unknown} Converter */

/** @param {Field} field @returns {Converter} */
function converterOf(field) {
  const type = field.resolvedType;
  if (isDuration(field)) return millisecondsOf;
  if (type instanceof Type) return (value) => plainMessage(type, value);
  if (type instanceof Enum) {
    const words = new Map(Object.entries(type.values).map(([name, value]) => [value, plainValueName(type, name)]));
    return (value) => words.get(value) ?? words.get(0);
  }
  return field.long ? numberOf : (value) => value;
}

/**
 * A report may have 100,000 messages of one type, so each type is examined only once.
 * @type {Map<Type, {field: Field, name: string, convert: Converter}[]>}
 */
const plans = new Map();

/** @param {Type} type @param {any} message @returns {any} */
function plainMessage(type, message) {
  let plan = plans.get(type);
  if (!plan) {
    plan = type.fieldsArray.map((field) => ({ field, name: plainName(field), convert: converterOf(field) }));
    plans.set(type, plan);
  }
  /** @type {Record<string, unknown>} */
  const plain = {};
  for (const { field, name, convert } of plan) {
    const value = message[field.name];
    if (field.repeated) plain[name] = value.map(convert);
    else if (value !== null && value !== undefined) plain[name] = convert(value);
  }
  return plain;
}

module.exports = { isDuration, millisecondsOf, numberOf, plainMessage, plainName, plainValueName };
