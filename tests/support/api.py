"""The messages of locks.proto as `pb`, generated on import, and the status codes."""

import enum
import runpy
import subprocess
import tempfile
import types
from pathlib import Path

from google.protobuf.duration_pb2 import Duration

from support.paths import ROOT


def compile_schema(folder, schema):
    with tempfile.TemporaryDirectory() as out:
        subprocess.run(["protoc", f"-I{folder}", f"--python_out={out}", schema], check=True)
        return types.SimpleNamespace(**runpy.run_path(next(Path(out).rglob("*_pb2.py")).as_posix()))


pb = compile_schema(ROOT / "proto", "sidelock/v1/locks.proto")
envelope = compile_schema(Path(__file__).parent, "envelope.proto")
SERVICE = pb.DESCRIPTOR.services_by_name["Locks"]


class Code(enum.IntEnum):
    OK = 0
    CANCELLED = 1
    UNKNOWN = 2
    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4
    NOT_FOUND = 5
    ALREADY_EXISTS = 6
    PERMISSION_DENIED = 7
    RESOURCE_EXHAUSTED = 8
    FAILED_PRECONDITION = 9
    ABORTED = 10
    OUT_OF_RANGE = 11
    UNIMPLEMENTED = 12
    INTERNAL = 13
    UNAVAILABLE = 14
    DATA_LOSS = 15
    UNAUTHENTICATED = 16


def seconds(duration):
    return duration.ToNanoseconds() / 1e9


def make_request(method, **fields):
    """The request of a method. A Duration may be given in seconds, and None leaves a field out."""
    kind = getattr(pb, f"{method}Request")
    for name, value in fields.items():
        is_duration = kind.DESCRIPTOR.fields_by_name[name].message_type == Duration.DESCRIPTOR
        if is_duration and isinstance(value, int | float):
            fields[name] = Duration()
            fields[name].FromNanoseconds(round(value * 1e9))
    return kind(**fields)
