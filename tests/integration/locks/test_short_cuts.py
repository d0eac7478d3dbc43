"""The short cuts of lua/locks/main.lua must do just what the modules would have done.

Two servers whose clocks stand still get the same random calls. One runs the script as it is built,
and the other runs it with the short cuts turned off.
"""

import os
import random
import re

import pytest

from integration.locks.lock_script import KEYS, START, TTL, WORD, Side, scripts

SEED = int(os.getenv("SIDELOCK_TEST_SEED", "1"))


def blurred(value):
    """The short cuts give a run of acquires one token, so tokens differ in their last digits."""
    return re.sub(r"\b(18\d{11})\d{3}\b", r"\1___", repr(value))


def random_operations(chance, now, shares):
    """Mostly what has a short cut, among enough of the rest to put locks into every other state."""
    sharing = 80 if shares else 1
    operations = []
    for _ in range(chance.randint(1, 4)):
        words = chance.choices(
            *zip(
                (WORD["PLAIN_ACQUIRE"], 8),
                (WORD["PLAIN_TRY"], 8),
                (f"{WORD['PLAIN_TRY']}{now * 1000 + 5}", 1),
                (WORD["PLAIN_RELEASE"], 20),
                ("TOKEN", 6),
                ("TOKEN client", 6),
                (f"{WORD['ACQUIRE']} s {TTL} 0 0 1 - ID", sharing),
                (f"{WORD['ACQUIRE']} s 900 3 0 0 - ID", sharing / 4),
                (f"{WORD['ACQUIRE']} 2 {TTL} {TTL * 1000} 0 0 - ID", sharing / 8),
                (f"{WORD['ACQUIRE']} 2 {TTL} 0 0 0 - ID", sharing),
                (f"{WORD['ACQUIRE']} 3 {TTL} 0 0 0 - ID", sharing / 4),
                (f"{WORD['RELEASE']} s 0 TOKEN 0 ID", sharing / 2),
                (f"{WORD['RELEASE']} 2 0 TOKEN 1 ID", sharing),
                (f"{WORD['ACQUIRE']} x 900 3 0 0 - ID", 1),
                (f"{WORD['RENEW']} x {TTL} 0 TOKEN 2 0 0", 1),
                (f"{WORD['RENEW']} x {TTL} 45000 TOKEN 1 0 0 other", 1),
                (f"{WORD['RELEASE']} x 800 TOKEN 1 ID", 1),
                (f"{WORD['REVOKE']} 0", 1),
                (f"{WORD['INSPECT']} 3000 1 100", 0.5),
                strict=True,
            )
        )[0]
        for key in chance.choices(KEYS, k=chance.randint(1, 4)):
            grant = f"{chance.randint(1, 3 if shares else 2):016x}:1"
            # A sidecar makes nothing of the answer to a release that it sends twice in one call.
            if words != WORD["PLAIN_RELEASE"] or (key, grant, words) not in operations:
                operations.append((key, grant, words.replace("ID", grant)))
    return operations


@pytest.mark.parametrize("flag", ["CHECK_EVICTIONS", "REDISSON", "REDLOCK", "WRITE_BACKS"])
def test_the_short_cuts_change_no_reply_no_data_and_no_message(world, flag):
    chance = random.Random(f"{SEED} {flag}")
    servers = [world.redis(steppable=True) for _ in range(2)]
    sides = [Side(*each, WORD[f"FLAG_{flag}"]) for each in zip(servers, scripts(), strict=True)]
    now = START

    for step in range(450):
        now += chance.choices([1, 300, 4000, TTL + 5000], [20, 4, 2, 1])[0]
        operations = random_operations(chance, now, shares=step >= 300)
        short, full = (
            [*side.call(now, operations), *side.stored(now), side.heard()] for side in sides
        )
        pairs = zip(map(blurred, short), map(blurred, full), strict=True)
        differences = [pair for pair in pairs if pair[0] != pair[1]]
        assert not differences, f"step {step} of seed {SEED}: {operations}"

    # Only the modules remove a holder with HDEL.
    assert servers[0].calls("hdel") < servers[1].calls("hdel")
