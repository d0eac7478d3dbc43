"""Calls the lock script directly, on a server whose clock stands still."""

import re

from support.paths import BUILD, ROOT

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
