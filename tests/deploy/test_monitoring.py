"""The metrics, alerts and dashboard, judged by Prometheus's own promtool."""

import json
import re

import pytest
import yaml

from deploy.manifests import K8S
from integration.process.scraping import fetch
from support.paths import ROOT

pytestmark = pytest.mark.xdist_group("promtool")

ALERTS = yaml.safe_load((K8S / "monitoring/alerts.yaml").read_text())["groups"][0]["rules"]
PANELS = json.loads((K8S / "monitoring/dashboard.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]
ALERT_TESTS = ROOT / "tests/deploy/alerts_test.yaml"
MANUAL = ROOT / "docs/operating.md"


@pytest.fixture
def check(world, promtool):
    def run(*arguments, **options):
        result = world.run(promtool, *arguments, timeout=60, **options)
        assert result.returncode == 0, result.stdout + result.stderr

    return run


@pytest.fixture
def page(world, redis):
    port = world.port()
    sidecar = world.sidecar(redis, metrics=f"127.0.0.1:{port}", metric_groups="stock,{é}")
    sidecar.session().acquire("stock")
    return fetch(port)[1]


def test_the_page_passes_prometheus_lint(check, page):
    check("check", "metrics", input=page)


def test_alerts_fire_when_they_should(check):
    check("test", "rules", ALERT_TESTS)


def test_each_alert_is_tested_and_explained():
    for alert in ALERTS:
        assert f"alertname: {alert['alert']}\n" in ALERT_TESTS.read_text()
        assert f"| `{alert['alert']}` |" in MANUAL.read_text()


def test_alerts_and_panels_ask_only_for_what_is_served(page):
    for query in QUERIES + [alert["expr"] for alert in ALERTS]:
        for name in re.findall(r"sidelock_\w+", query):
            assert re.search(rf"(?m)^{name}[ {{]", page), query
        for label, values in re.findall(r'\b(result|reason|state)=~?"([^"]+)"', query):
            assert all(f'{label}="{value}"' in page for value in values.split("|")), query


def test_the_dashboards_queries_parse(check, tmp_path):
    rules = [{"record": "panel", "expr": q.replace("$__rate_interval", "5m")} for q in QUERIES]
    rules = [rule | {"labels": {"number": str(number)}} for number, rule in enumerate(rules)]
    (tmp_path / "rules").write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    check("check", "rules", tmp_path / "rules")
