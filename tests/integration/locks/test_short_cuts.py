"""The short cuts of lua/locks/main.lua must do just what the modules would have done.

Two servers whose clocks stand still get the same random calls. One runs the script as it is built,
and the other runs it with the short cuts turned off.
"""

import os
import random
import re

import pytest

from support.paths import BUILD, ROOT

SEED = int(os.getenv("SIDELOCK_TEST_SEED", "1"))
WORD = dict(re.findall(r'#define SCRIPT_(\w+) "(.*)"', (ROOT / "lua/constants.h").read_text()))
SHORT_FORMS = [WORD["PLAIN_ACQUIRE"], WORD["PLAIN_TRY"], WORD["PLAIN_RELEASE"]]

STATE = "__sidelock__"
KEYS = ["a", "b", "c", "d", "e", "f", "alien"]
TTL = 30_000
START = 1_800_000_000_000


def scripts():
    """With the short cuts, and without: each of them is chosen by the operation's letter."""
    script = (BUILD / "sidecar/store/locks.lua").read_text()
    before_the_choice = "local may_be_heard = false"
    assert script.count(before_the_choice) == 1
    return script, script.replace(before_the_choice, f'letter = "" {before_the_choice}')


def blurred(value):
    """The short cuts give a run of acquires one token, so tokens differ in their last digits."""
    return re.sub(r"\b(18\d{11})\d{3}\b", r"\1___", repr(value))


class Side:
    def __init__(self, server, script, flags):
        self.server, self.flags = server, flags
        self.script = server.client.register_script(script)
        self.tokens = {}  # by key and id
        self.messages = server.connect().pubsub()
        self.messages.psubscribe("*")
        self.messages.get_message(timeout=10)
        server.client.hset(STATE, mapping={"epoch": 7, "evicted": 0})
        server.client.set("alien", "precious")

    def call(self, now, operations, epoch=7):
        """Each operation is a key, an id and words, in which TOKEN stands for that grant's."""
        self.server.clock.stop_at(now)
        runs = []
        for key, grant, words in operations:
            if words not in SHORT_FORMS:
                runs.append([words.replace("TOKEN", str(self.tokens.get((key, grant), 1))), grant])
            elif runs and runs[-1][0] == words:
                runs[-1][1] += 1
                runs[-1].append(grant)
            else:
                runs.append([words, 1, grant])
        head = [self.flags, f"{STATE}0:", "pod", TTL, epoch, 0, now * 1000, "", len(operations)]
        keys = [key for key, _, _ in operations]
        replies = self.script([*keys, STATE], head + [word for run in runs for word in run])
        for (key, grant, words), reply in zip(operations, replies, strict=False):
            if words[0] in "atA" and (isinstance(reply, int) or reply[0] == "granted"):
                self._note_token(key, grant, reply if isinstance(reply, int) else reply[1], now)
        assert all(token <= replies[len(operations)] for token in self.tokens.values())
        for reply in replies:
            if isinstance(reply, list) and reply[0] == "busy" and reply[5:6] != ["x"]:
                reply[2] = "the time left to any one of its holders"
        # What an inspection shows is compared as stored data. Its ages come from tokens.
        pairs = zip(operations, replies, strict=False)
        return [reply for (_, _, words), reply in pairs if words[0] != WORD["INSPECT"]]

    def _note_token(self, key, grant, token, now):
        is_new = token >= now * 1000 and token != self.tokens.get((key, grant))
        if is_new:
            assert all(token > other for (of, _), other in self.tokens.items() if of == key)
        self.tokens[key, grant] = token

    def stored(self, now):
        asked = self.server.client.pipeline(transaction=False)
        for key in [*KEYS[:-1], STATE]:
            asked.hgetall(key).pttl(key)
        asked.get("alien").publish("end", "")
        found = asked.execute()
        # Marks of watches that have ended mean nothing, and a plain renewal does not remove them.
        state = found[2 * len(KEYS[:-1])]
        if float(state.get("watched", now + 1)) < now + 1:
            del state["watched"], state["watched_keys"]
        return [sorted(each.items()) if isinstance(each, dict) else each for each in found]

    def heard(self):
        """What was published before the last call of stored(), for each channel in its order."""
        heard = []
        while (message := self.messages.get_message(timeout=10))["channel"] != "end":
            heard.append((message["channel"], message["data"]))
        return sorted(heard, key=lambda each: each[0])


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


@pytest.mark.parametrize("variant", [0, 1], ids=["short cuts", "modules"])
def test_a_renewal_that_could_not_read_of_a_step_back_is_not_cut_short(world, variant):
    server = world.redis(steppable=True)
    side = Side(server, scripts()[variant], "")
    grant = f"{1:016x}:1"
    side.call(START, [("a", grant, WORD["PLAIN_ACQUIRE"])])
    step, stepped = 60_000, START + 1
    first_token = stepped * 1000
    clock = f"0 {step} {stepped} {first_token} 0 0 0 {stepped + TTL} {TTL}"
    later = stepped + TTL // 2

    # A call that follows a moving slot has no epoch, and on a Cluster it reads no record.
    side.call(later, [("a", grant, "TOKEN")], epoch="")
    server.client.hset(STATE, "clock", clock)
    side.call(later, [("a", "", f"{WORD['INSPECT']} 0 1 100")])

    assert server.client.hget("a", "shortened") == str(stepped)
    assert server.client.pttl("a") == TTL
