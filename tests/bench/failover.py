"""The failover rows. All the locks of a row meet the same outage of the same Redis."""

import contextlib
import itertools
import math
import time
from collections.abc import Iterator

from bench.outages import OUTAGES, TAG, Outage, Scene
from bench.parties import DEFAULT_SETTINGS, Party, Peer, Sidelock
from bench.results import Sample, Samples
from bench.rows import Row
from bench.stage import wait_out_first_use
from support.waiting import now, wait_until
from support.world import World

PARTS = ("hold", "rival", "probe")
LONGEST_PAUSE = 70  # go-redis reads a Cluster's map again after a minute
# Grants have resumed when there have been this many more, as the first may only be late replies.
RESUMED = 50


def pause_ms(grants: list[float], since: float, until: float) -> float:
    """The longest time without a grant, or infinity if they had not resumed by the end."""
    moments = [since, *sorted(each for each in grants if since < each < until)]
    longest = max((later - earlier for earlier, later in itertools.pairwise(moments)), default=0)
    return math.inf if until - moments[-1] > max(longest, 1) else 1000 * longest


def wait_until_resumed(party: Party, since: float) -> None:
    def resumed() -> bool:
        grants = party.said["granted"][-RESUMED:]
        return len(grants) == RESUMED and min(grants) > max(since, now() - 2)

    with contextlib.suppress(AssertionError):
        wait_until(resumed, timeout=since + LONGEST_PAUSE - now())


def _judge(said: dict[str, list[float]], since: float, until: float) -> Sample:
    entered, lost = (min(said[word], default=math.inf) for word in ("entered", "lost"))
    return {
        "pause_ms": pause_ms(said["granted"], since, until),
        "second_holder": entered < min(lost, until),
        "kept": min(entered, lost) == math.inf,
    }


def _measure(scene: Scene, outage: Outage, parties: dict[str, Party]) -> Samples:
    started = {}

    def play(part: str) -> None:
        """One lock after another, so that none takes the CPU from another's start."""
        for key, party in parties.items():
            started[key] = now()
            party.play(part, scene.place, TAG + key)
            if part != "rival":
                party.wait_for("held" if part == "hold" else "granted")

    scene.play = play
    for part in PARTS[: 2 if outage.starts_probe else 3]:
        play(part)
    time.sleep(1)

    struck = now()
    counts_from = outage.strike(scene)
    over = now()
    time.sleep(outage.aftermath)
    for party in parties.values():
        wait_until_resumed(party, over)
    until = now()

    samples = {}
    for key, party in parties.items():
        said = party.stop()
        sample = _judge(said, counts_from or struck, until)
        if outage.starts_probe:
            sample["pause_ms"] = 1000 * (min(said["granted"]) - started[key])
        samples[key] = [sample]
    return samples


def measure_rows(rows: list[Row]) -> Iterator[tuple[Row, Samples]]:
    """All the servers start at once, and so wait out their first use together."""
    with World() as world, contextlib.ExitStack() as worlds:
        scenes = [OUTAGES[row.key].set_up(worlds.enter_context(World())) for row in rows]
        ours = any(each.ours for row in rows for each in row.contenders)
        for scene, part in itertools.product(scenes, PARTS if ours else ()):
            sidecar = scene.world.sidecar(scene.place.target, wait="socket", **DEFAULT_SETTINGS)
            scene.place.pods[part] = sidecar
        drivers = {each.driver for row in rows for each in row.contenders if not each.ours}
        peers = {driver: Peer(world, driver) for driver in drivers}
        wait_out_first_use([pod for scene in scenes for pod in scene.place.pods.values()])

        for row, scene in zip(rows, scenes, strict=True):
            parties: dict[str, Party] = {
                each.key: Sidelock(scene.world) if each.ours else peers[each.driver]
                for each in row.contenders
            }
            with scene.world:
                yield row, _measure(scene, OUTAGES[row.key], parties)
