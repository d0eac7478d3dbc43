"""A Redis server's wall clock, which a test can step both ways.

world.redis(steppable=True) gives a server with a `clock`, and so does any topology's
steppable=True. The build's target clock_shim is loaded into the server.
"""

import ctypes
import mmap

from support.paths import program


class Clock:
    """Its offset outlasts restarts of the server, as a host's would."""

    # That thread sleeps until a time of day, and would spin once the kernel's clock is past it.
    config = "jemalloc-bg-thread no"

    def __init__(self, path):
        self.env = {"LD_PRELOAD": program("clock_shim.so"), "CLOCK_OFFSET_FILE": path}
        path.write_bytes(bytes(ctypes.sizeof(ctypes.c_int64)))
        with path.open("r+b") as file:
            self._nanos = ctypes.c_int64.from_buffer(mmap.mmap(file.fileno(), 0))

    @property
    def offset(self):
        """Seconds ahead of the host's clock."""
        return self._nanos.value / 1e9

    def step(self, seconds):
        """Ahead, or back if negative. The server's next reading has the step."""
        self._nanos.value += round(seconds * 1e9)

    def stop_at(self, milliseconds):
        """It then stands still at this time since 1970, until the next call."""
        self._nanos.value = milliseconds * 1_000_000
