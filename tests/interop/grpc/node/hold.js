// Usage: node hold.js PROTO SOCKET NAME. Holds the lock until a line arrives, then cancels.
// Exits with 74 when the lease is lost.
const os = require("node:os");
const grpc = require("@grpc/grpc-js");
const loader = require("@grpc/proto-loader");

const [proto, socket, name] = process.argv.slice(2);
const { Locks } = grpc.loadPackageDefinition(loader.loadSync(proto, { longs: Number })).sidelock.v1;
const locks = new Locks(`unix:${socket}`, grpc.credentials.createInsecure());

locks.Inspect({ name: "" }, (error) => console.log(`error: ${grpc.status[error.code]}`));
locks.makeUnaryRequest("/no/Such", Buffer.from, Buffer.from, "", (error) =>
  console.log(`error: ${grpc.status[error.code]}`),
);

// Seconds. Deadlines are on the sidecar's CLOCK_BOOTTIME, which may lead the one that os.uptime reads.
let [lead, until, limit] = [0, 0, Infinity];
let timer;

function hear({ heldUntilBoottimeNanos, heldFor: { seconds = 0, nanos = 0 } }) {
  const end = heldUntilBoottimeNanos / 1e9;
  lead = Math.max(lead, end - seconds - nanos / 1e9 - os.uptime());
  return end;
}

function check() {
  const left = Math.min(until, limit) - lead - os.uptime();
  if (left <= 0) {
    console.log("lost");
    process.exit(74);
  }
  clearTimeout(timer);
  timer = setTimeout(check, left * 1000);
}

const askedAt = os.uptime();
const stream = locks.Hold({ names: [name] });
stream.on("data", ({ held, heartbeat }) => {
  if (held?.lease.askedAtBoottimeNanos) lead = held.lease.askedAtBoottimeNanos / 1e9 - askedAt;
  const validity = (held?.lease ?? heartbeat)?.validity;
  until = validity ? Math.max(until, hear(validity)) : 0;
  limit = held?.lease.limit ? hear(held.lease.limit) : limit;
  check();
  if (held) console.log(`holding, with token ${held.lease.token}`);
});
stream.on("error", (error) => console.log(`ended: ${grpc.status[error.code]}`));
process.stdin.on("data", () => {
  clearTimeout(timer);
  stream.cancel();
});
