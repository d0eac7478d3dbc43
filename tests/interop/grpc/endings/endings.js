// Usage: node endings.js SOCKET ENDING. Holds "x" with grpc-js, and ends that when a line arrives.
const grpc = require("@grpc/grpc-js");

const [socket, ending] = process.argv.slice(2);
const channel = new grpc.Client(`unix:${socket}`, grpc.credentials.createInsecure());

function callAboutX(method, options) {
  const path = `/sidelock.v1.Locks/${method}`;
  return channel.makeServerStreamRequest(path, Buffer.from, Buffer.from, "\n\x01x", options);
}

const call = callAboutX("Hold", {});
call.once("data", () => console.log("holding"));
call.on("error", () => {});

const endings = {
  cancel: () => call.cancel(),
  "cancel-and-close": () => {
    call.cancel();
    channel.close();
  },
  "close-and-exit": () => {
    channel.close();
    process.exit(0);
  },
  "graceful-close": () => {
    channel.close();
    setTimeout(console.log, 200, "closing");
  },
  deadline: () =>
    callAboutX("Watch", { deadline: Date.now() + 200 })
      .on("error", () => console.log("expired"))
      .resume(),
  exit: () => process.exit(0),
  crash: () => {
    throw new Error("on purpose");
  },
};

process.stdin.once("data", () => {
  endings[ending]();
  process.stdin.once("data", () => call.cancel());
});
