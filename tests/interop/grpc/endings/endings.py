"""Usage: endings.py SOCKET ENDING. Holds "x" with grpcio, and ends that when a line arrives."""

import asyncio
import contextlib
import os
import sys

import grpc

TARGET, ENDING = f"unix://{sys.argv[1]}", sys.argv[2]
OPTIONS = [("grpc.default_authority", "localhost")]
HOLD, WATCH = "/sidelock.v1.Locks/Hold", "/sidelock.v1.Locks/Watch"
NAME_X = b"\n\x01x"  # The request of either method.


def say_and_wait(words):
    print(words, flush=True)
    sys.stdin.readline()


def blocking():
    channel = grpc.insecure_channel(TARGET, OPTIONS)
    call = channel.unary_stream(HOLD)(NAME_X)
    next(call)
    say_and_wait("holding")
    if ENDING == "deadline":
        with contextlib.suppress(grpc.RpcError):
            list(channel.unary_stream(WATCH)(NAME_X, timeout=0.2))
        say_and_wait("expired")
    if ENDING in ("cancel", "cancel-and-close", "deadline"):
        call.cancel()
    if ENDING in ("close", "cancel-and-close", "close-and-exit"):
        channel.close()
    if ENDING == "forget":
        del call, channel
    if ENDING in ("exit", "close-and-exit"):
        sys.exit()
    if ENDING == "crash":
        os._exit(1)
    sys.stdin.readline()


async def with_asyncio():
    channel = grpc.aio.insecure_channel(TARGET, OPTIONS)
    call = channel.unary_stream(HOLD)(NAME_X)
    await call.read()
    await asyncio.to_thread(say_and_wait, "holding")
    if ENDING == "asyncio-close":
        # This ends only the calls that a task is awaiting.
        await channel.close()
        await asyncio.to_thread(say_and_wait, "closing")
    call.cancel()
    await asyncio.to_thread(sys.stdin.readline)


if ENDING.startswith("asyncio"):
    asyncio.run(with_asyncio())
else:
    blocking()
