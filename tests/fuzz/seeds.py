"""Usage: seeds.py FOLDER. Writes well-formed inputs for each fuzzer to start from."""

import struct
import sys
from pathlib import Path

PLANS = [b"\0\0\0\2", b"\5\3\7\3", b"\17\22\14\0"]
NAME = b"\x0a\x01x"
QUESTIONS = [b"\x3a\0", b"\x22\x11sidelock.v1.Locks", b"\x1a\x01x", b"\x32\x11sidelock.v1.Lease"]
METHODS = [
    *((b"rig", method) for method in (b"Echo", b"Fail", b"Large", b"Stay")),
    (b"grpc.health.v1.Health", b"Check"),
    (b"grpc.health.v1.Health", b"Watch"),
    (b"reflection", b"ServerReflectionInfo"),
]


def counted(tag, *texts):
    return bytes([tag]) + b"".join(bytes([len(text)]) + text for text in texts)


def envelope(service, method):
    return counted(0x0A, service) + counted(0x12, method) + counted(0x1A, NAME)


def ttrpc(stream, kind, flags, data):
    return struct.pack(">IIBB", len(data), stream, kind, flags) + data


def ttrpc_calls(service, method):
    request = envelope(service, method)
    more = b"".join(ttrpc(1, 3, 0, question) for question in QUESTIONS) + ttrpc(1, 3, 5, b"")
    return ttrpc(1, 1, 2, request) + ttrpc(3, 1, 0, request + b"\x20\x01") + more


def http2(stream, kind, flags, data):
    return struct.pack(">IBI", len(data) << 8 | kind, flags, stream) + data


def grpc_calls(service, method):
    def call(stream, messages, extra=b""):
        headers = counted(0, b":method", b"POST") + counted(0, b"content-type", b"application/grpc")
        headers += counted(0, b":path", b"/%s/%s" % (service, method)) + extra
        body = b"".join(struct.pack(">BI", 0, len(message)) + message for message in messages)
        return http2(stream, 1, 4, headers) + http2(stream, 0, 1, body)

    timeout = counted(0, b"grpc-timeout", b"1n") + counted(0, b"grpc-encoding", b"gzip")
    control = http2(0, 8, 0, b"\0\1\0\0") + http2(1, 3, 0, b"\0\0\0\x08") + http2(0, 7, 0, bytes(8))
    return call(1, [NAME]) + call(3, [NAME], timeout) + call(5, QUESTIONS) + control


def conversations(calls):
    return [plan + calls(*method) for plan in PLANS for method in METHODS]


def resp(value):
    if isinstance(value, list):
        return b"*%d\r\n" % len(value) + b"".join(map(resp, value))
    if isinstance(value, int):
        return b":%d\r\n" % value
    return b"$%d\r\n%s\r\n" % (len(value), value.encode())


def step(action, choice=0, receipt=b""):
    """A struct step of fuzz_resume.c, and its receipt."""
    return struct.pack("=4BIQq", action, choice, 0, len(receipt), 0, 7, 20 * 10**9) + receipt


def resumptions(names, receipt):
    resume, confirm, wait, release = step(0, names, receipt), step(1), step(2, 200), step(3)
    return resume + confirm * 2 + resume + confirm + wait + release + step(4) + resume + wait


DONE_HOLDER = ["p", 7, 0, 5, 9, "gone", "job[7]\0value", "00000000000000ab:1", 3]
ANSWERS = [
    7,
    ["granted", 7, 100, 2],
    ["busy", 10, 2000, "pod-1"],
    ["busy", 1, 9, "p", 0, "x", 0, ["view", "x", 0, 1, [DONE_HOLDER], []]],
    ["view", "s", 0, 2, [["pod-1", 7, 1, 5, 9, "revoked"], ["pod-2", 8, 1, -1, 9, "gone"]], ["p"]],
    ["failed", "ERR unknown command 'x', with args beginning with: 'y'"],
    *([word, 3] for word in ("gone", "revoked", "yielded", "counted", "alien", "permits")),
]
GRANT_ID = struct.pack("=QQ", 5, 1)
LIMITS = struct.pack("=qqq", 15 * 10**9, 10**9, 12 * 10**9)
NODE = b"*3\r\n$3\r\n::1\r\n:7000\r\n$40\r\n" + b"a" * 40 + b"\r\n"
SEEDS = {
    "answer": [resp(answer) for answer in ANSWERS],
    "blockage": [b"7|0|pod|shop[1]||3|pool|4294967295|a||".replace(b"|", b"\0") * 2],
    "cluster": [
        b"MOVED 3999 10.0.0.1:6381",
        b"ASK 1 :7000",
        b"a" * 40 + b" h:1@2 myself,master - 0 0 1 connected 0-5\nb h:2@3 slave,fail? a 0 0 1 up\n",
        b"*1\r\n*4\r\n:0\r\n:16383\r\n" + NODE * 2,
    ],
    "config": [
        b"--redis\0redis://u:p@a:1?x,redis://b\0--redis=redis://c\0--redlock=yes\0--ttl\0002s",
        b"--dev\0--metrics=http://[::1]:9479/metrics\0--socket-mode=0o660\0--prefix={a}:",
        b"--dev\0--redisson\0--identity=p\0--socket=unix:///s\0--log-level=warn\0--settle=0",
    ],
    "duration": [b"1m30s", b" 1.5 Hours ", b"250ms", b"3650d"],
    "envelope": [envelope(b"a", b"b") + b"\x20\x01", b"\x0a\x05\x08\x03\x12\x01x\x12\x01y"],
    "grpc": conversations(grpc_calls),
    "grpc_headers": [b"99999999H", b"application/grpc+proto", b"/a.B/C"],
    "http_request": [b"GET /metrics?a HTTP/1.1\r\nHost: h\r\n\r\n", b"\nHEAD http://h/metrics\n\n"],
    "info": [
        b"# Server\r\nrun_id:" + b"a" * 40 + b"\r\nuptime_in_seconds:12\r\nrole:master\r\n",
        b"slave0:ip=h,state=online\r\nmaster_replid2:01\r\nmaxmemory:0\r\nmaxmemory_policy:lru",
    ],
    "news_and_cursor": [
        b"0000000000000005:12 00000000000000ff:1|0000000000000005:3",
        b"granted 12 1800000000000000 8 77",
        b"0-1-0-17-400",
    ],
    "record": [
        resp(
            ["now", 10**15, "epoch", 5, "base", "5", "closed", "some", "cause", "slots", "until", 9]
        ),
        resp(["place", 12]),
        b"join 5 2 0 00000000000000ff 30000 pod-1",
        b"00000000000000ff none member 1 2000000 30000 1 - 0 7 0.2.0,30000,30000,ep pod-1",
    ],
    "redis_url": [
        b"rediss://user:p%40ss@[::1]:6380/2",
        b"unix:///run/redis.sock?db=1",
        b"redis+sentinel://:secret@a:1,b:2/group/3?sentinel_password=x",
    ],
    "resume": [resumptions(1, GRANT_ID), resumptions(3, GRANT_ID * 2 + LIMITS)],
    "text": ["a\u00e9\u202e\U0001f512\x1b".encode(), b"__sidelock__"],
    "ttrpc": conversations(ttrpc_calls),
}

if __name__ == "__main__":
    for name, seeds in SEEDS.items():
        folder = Path(sys.argv[1], name)
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / f"seed-{number}").write_bytes(seed)
