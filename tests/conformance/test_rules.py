"""The suite and docs/clients.md stay in step."""

import re
from pathlib import Path

from support.paths import ROOT


def test_each_rule_has_a_test_that_names_it():
    page = (ROOT / "docs/clients.md").read_text()
    rules = re.findall(r"^(?:\| )?(\d+)(?:\.| \|) ", page, re.MULTILINE)
    tests = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    named = re.findall(r"\d+", " ".join(re.findall(r"@rule\((.*)\)", tests)))
    assert rules == [str(number + 1) for number in range(len(rules))]
    assert set(named) == set(rules)
