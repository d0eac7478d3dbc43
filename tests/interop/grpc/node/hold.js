// Usage: node hold.js PROTO SOCKET NAME. Holds the lock until a line arrives, then cancels.
const grpc = require("@grpc/grpc-js");
const loader = require("@grpc/proto-loader");

const [proto, socket, name] = process.argv.slice(2);
const { Locks } = grpc.loadPackageDefinition(loader.loadSync(proto, { longs: Number })).sidelock.v1;
const locks = new Locks(`unix:${socket}`, grpc.credentials.createInsecure());

locks.Inspect({ name: "" }, (error) => console.log(`error: ${grpc.status[error.code]}`));
locks.makeUnaryRequest("/no/Such", Buffer.from, Buffer.from, "", (error) =>
  console.log(`error: ${grpc.status[error.code]}`),
);

const stream = locks.Hold({ names: [name] });
stream.on("data", ({ held }) => held && console.log(`holding, with token ${held.lease.token}`));
stream.on("error", (error) => console.log(`ended: ${grpc.status[error.code]}`));
process.stdin.on("data", () => stream.cancel());
