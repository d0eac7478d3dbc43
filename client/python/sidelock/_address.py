"""Finds the sidecar and connects to it, by the rules of common/socket_path.c."""

import errno
import os
import re
import socket
import struct
from urllib.parse import urlsplit

from sidelock._errors import Invalid

DEFAULT = "/run/sidelock/sidelock.sock"
PATH_SIZE_MAX = 107
TCP_PATIENCE = 0.4
_START_IT = "start sidelockd, or set SIDELOCK_SOCKET to its socket"
_REMEDIES: dict[int | None, str] = {
    errno.ENOENT: f"the socket does not exist; {_START_IT}",
    errno.ECONNREFUSED: f"nothing listens there; {_START_IT}",
    errno.EACCES: "permission denied; join the socket's group, or widen sidelockd's --socket-mode",
    errno.EAGAIN: "it accepts no more connections; it may be frozen or at its limit",
}


def _clean(text: str) -> str:
    return re.sub(r"(?i)^unix:(//)?", "", text.strip())


def _host_and_port(address: str) -> tuple[str, int]:
    try:
        url = urlsplit(address)
        if url.hostname and url.port and url.path in ("", "/") and "@" not in url.netloc:
            return url.hostname.encode("idna").decode(), url.port
    except ValueError:
        pass
    raise Invalid("a TCP address is written tcp://HOST:PORT")


class Address:
    """Where the sidecar is now. Raises Invalid if `given` or $SIDELOCK_SOCKET is no address."""

    def __init__(self, given: str) -> None:
        text = _clean(given) or _clean(os.environ.get("SIDELOCK_SOCKET", ""))
        if not text and (os.geteuid() == 0 or os.path.exists(os.path.dirname(DEFAULT))):
            text = DEFAULT
        self._is_per_user = not text
        self._tcp = _host_and_port(text) if text.lower().startswith("tcp://") else None
        if self._is_per_user:
            runtime = os.environ.get("XDG_RUNTIME_DIR", "")
            folder = (
                f"{runtime}/sidelock" if runtime[:1] == "/" else f"/tmp/sidelock-{os.geteuid()}"
            )
            text = f"{folder}/sidelock.sock"
        if not self._tcp and re.match(r"""["']|[^/]*:(/|\d[^/:]*$)|.*\0""", text):
            raise Invalid(f"the address is a path such as {DEFAULT} or tcp://HOST:PORT, unquoted")
        if not self._tcp and len(os.fsencode(text)) > PATH_SIZE_MAX:
            raise Invalid("the socket path is over the system's 107 bytes; use a shorter one")
        self.text = text

    def connect(self) -> socket.socket:
        """Returns a socket that does not block. An OSError has the cause and the remedy."""
        try:
            return self._connect_tcp(self._tcp) if self._tcp else self._connect_unix()
        except OSError as error:
            cause = _REMEDIES.get(error.errno) or error.strerror or error
            kind = PermissionError if isinstance(error, PermissionError) else OSError
            raise kind(f"cannot reach the sidecar at {self.text}: {cause}") from None

    @staticmethod
    def _connect_tcp(where: tuple[str, int]) -> socket.socket:
        # This blocks for a moment, which will do: only `sidelockd --dev` listens on TCP.
        connection = socket.create_connection(where, TCP_PATIENCE)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setblocking(False)
        return connection

    def _connect_unix(self) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.setblocking(False)
            connection.connect(self.text)
            # Anybody can make the per-user path in /tmp, and would then grant any lock.
            if self._is_per_user and self._listener(connection) != os.geteuid():
                raise PermissionError("another user listens there; remove the socket")
        except OSError:
            connection.close()
            raise
        return connection

    def _listener(self, connection: socket.socket) -> int:
        if not hasattr(socket, "SO_PEERCRED"):
            return os.stat(self.text).st_uid
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        return int(struct.unpack("iII", credentials)[1])
