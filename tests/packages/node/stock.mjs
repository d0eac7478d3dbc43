// Usage: node stock.mjs FOLDER. Sells from the file "stock" in 8 tasks, once its input has ended.
// It is also checked against the package's types. It never closes the client, and must end by itself.
import { readFile, writeFile } from 'node:fs/promises';
import { text } from 'node:stream/consumers';

import { Client } from 'sidelock';

const client = new Client();
const path = `${process.argv[2]}/stock`;

/** @returns {Promise<boolean>} */
const sellOne = () =>
  client.withLock('stock', { waitMs: 60_000 }, async ({ token, signal }) => {
    const left = Number(await readFile(path, { encoding: 'utf8', signal }));
    if (left === 0) return false;
    await writeFile(path, String(left - 1), { signal });
    console.log(`sold ${left} ${token}`);
    return true;
  });

console.log('ready');
await text(process.stdin);
await Promise.all(
  Array.from({ length: 8 }, async () => {
    while (await sellOne());
  }),
);
