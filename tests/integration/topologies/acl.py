"""The ACL that docs/redis.md publishes, read from there so that the tests use exactly that."""

import re

from integration.topologies.scenes import major_version
from support.paths import ROOT
from support.topologies import Cluster, ask

MANUAL = ROOT / "docs" / "redis.md"


def table_row(case):
    row = re.search(rf"^\| {re.escape(case)} \| `(.*)`", MANUAL.read_text(), re.MULTILINE)
    return row[1].replace("\\|", "|").split()


def published_rules(*cases):
    """The rules for every set-up, and those that the manual's table adds for each of `cases`."""
    common = re.search(
        r"ACL SETUSER sidelock on '>PASSWORD'(.*?)```", MANUAL.read_text(), re.DOTALL
    )
    rules = common[1].replace("\\\n", "").replace("'", "").split()
    return rules + [rule for case in cases for rule in table_row(case)]


def rules_for(topology, redisson=False):
    cluster = isinstance(topology, Cluster)
    sharded = cluster and major_version(topology.servers[0]) >= 7
    cases = {
        "a Cluster": cluster,
        "a Cluster from 7.0 on": sharded,
        "`--redisson`": redisson,
        "`--redisson` on a Cluster from 7.0 on": redisson and sharded,
    }
    return published_rules(*(case for case, applies in cases.items() if applies))


def as_user(topology, rules):
    """Makes a user with just these rules on every server, and returns a sidecar's flags."""
    for server in topology.servers:
        ask(server, "ACL", "SETUSER", "sidelock", "reset", "on", ">secret", *rules)
    return [word.replace("://", "://sidelock:secret@") for word in topology.flags]


def denials(servers):
    return [entry for server in servers for entry in ask(server, "ACL", "LOG")]
