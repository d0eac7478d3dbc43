// Usage: node generate.js [FOLDER]
// Writes lib/messages.json and the types of the messages from locks.proto, here or under the folder.
'use strict';

const fs = require('node:fs');
const path = require('node:path');
const protobuf = require('protobufjs');

const { isDuration, plainName, plainValueName } = require('./lib/plain.js');

const REPORTS = ['StatusResponse', 'Lock'];
const OF_A_SESSION = ['OpenSessionResponse', 'AcquireResponse', 'ReleaseResponse'];

const proto = path.join(__dirname, '../../proto/sidelock/v1/locks.proto');
const root = new protobuf.Root().loadSync(proto, { alternateCommentMode: true });
const messages = JSON.stringify(root.toJSON(), null, 1);
root.resolveAll();

/** @param {protobuf.Field} field @param {boolean} plain @returns {string} */
function typeOf(field, plain) {
  const type = field.resolvedType;
  if (type instanceof protobuf.Enum) {
    return plain ? Object.keys(type.values).map((name) => `'${plainValueName(type, name)}'`).join(' | ') : 'number';
  }
  if (type) return plain && isDuration(field) ? 'number' : type.name;
  if (field.long && !plain) return "import('protobufjs').Long";
  return { string: 'string', bool: 'boolean', bytes: 'Uint8Array' }[field.type] ?? 'number';
}

/** Declares the messages, and all that they contain. @param {string[]} names @param {boolean} plain */
function declare(names, plain) {
  const lines = [];
  const types = new Set(names.map((name) => root.lookupType(`sidelock.v1.${name}`)));
  for (const type of types) {
    lines.push(`export interface ${type.name} {`);
    for (const field of type.fieldsArray) {
      const inner = field.resolvedType instanceof protobuf.Type ? field.resolvedType : null;
      if (inner && !(plain && isDuration(field))) types.add(inner);
      if (plain && field.comment) lines.push(`  /** ${field.comment.replaceAll('\n', ' ')} */`);
      const name = `${plain ? plainName(field) : field.name}${inner && !field.repeated ? '?' : ''}`;
      lines.push(`  ${name}: ${field.repeated ? `Array<${typeOf(field, plain)}>` : typeOf(field, plain)};`);
    }
    lines.push('}');
  }
  return `// Generated from locks.proto by generate.js. Do not edit.\n${lines.join('\n')}\n`;
}

for (const [name, text] of Object.entries({
  'lib/messages.json': `${messages}\n`,
  'types/reports.d.ts': declare(REPORTS, true),
  'types/wire.d.ts': declare(OF_A_SESSION, false),
})) {
  const file = path.join(process.argv[2] ?? __dirname, name);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, text);
}
