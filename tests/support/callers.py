"""Finds out from the kernel which process is at the other end of a connection on loopback."""

import contextlib
import os
import socket
import struct

# From linux/netlink.h and linux/sock_diag.h.
NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST = 4, 20, 1


def far_end(connection):
    """The socket at the other end, as /proc/PID/fd names it, or None if that has been closed.

    See sock_diag(7). /proc/net/tcp would tell too, but takes too long to read.
    """
    (host, port), (own_host, own_port) = connection.getpeername(), connection.getsockname()
    any_state, no_cookie = b"\xff" * 4, b"\xff" * 8
    request = struct.pack("BBxx", socket.AF_INET, socket.IPPROTO_TCP) + any_state
    hosts = map(socket.inet_aton, (host, own_host))
    request += struct.pack("!HH16s16s4x", port, own_port, *hosts) + no_cookie
    header = struct.pack("IHH8x", 16 + len(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_SOCK_DIAG) as kernel:
        kernel.send(header + request)
        kind, inode = struct.unpack_from("4xH78xI", kernel.recv(4096))
    return f"socket:[{inode}]" if kind == SOCK_DIAG_BY_FAMILY and inode else None


def descriptors(process):
    with contextlib.suppress(OSError, AttributeError):
        return [f"/proc/{process.pid}/fd/{each}" for each in os.listdir(f"/proc/{process.pid}/fd")]
    return []


def is_open_on(descriptor, name):
    try:
        return os.readlink(descriptor) == name
    except OSError:
        return False
