"""Pods that several tests share, as the first use of a Redis takes the whole of --settle.

The benchmark measures pauses. Here a pause only has to be shorter than half of a long --settle.
"""

import pytest

from integration.trust.contests import lasting, start_pod

SETTLE = 14
PROMPT = SETTLE / 2


def sharing(group, kinds):
    """Parameters for a fixture, which keep the tests of one kind together in one worker."""
    return [pytest.param(kind, marks=pytest.mark.xdist_group(f"{group}-{kind}")) for kind in kinds]


class Deployment:
    """Fleets on one site, which know nothing of each other, as each has its own prefix."""

    def __init__(self, world, site):
        self.world = world
        self.site = site

    def start(self, fleet):
        return start_pod(self.world, self.site, prefix=f"{fleet}:", **lasting(SETTLE))

    def print_logs(self):
        for log in sorted(self.world.folder.glob("pod-*.log")):
            print(f"--- {log.name}\n{log.read_text()[-3000:]}")
