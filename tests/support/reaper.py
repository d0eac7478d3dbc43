"""Cleans up after a pytest process, however that ends.

It reads "+GROUP" and "-GROUP" lines. When its input closes, it kills the process groups that are
still listed and removes the folder in its argument.
"""

import contextlib
import os
import shutil
import signal
import sys

if __name__ == "__main__":
    groups = set()
    for line in sys.stdin:
        (groups.add if line[0] == "+" else groups.discard)(int(line[1:]))
    for group in groups:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)
    shutil.rmtree(sys.argv[1], ignore_errors=True)
