"""What the library chart does in a user's own chart. test_admission.py installs it."""

import json
import re

import pytest
import yaml

from deploy.charts import HelmError, Shop, pasted
from deploy.manifests import K8S, named, pod_template
from support.paths import program
from support.world import World

pytestmark = pytest.mark.xdist_group("chart")

MONITORED = "--values=monitored.yaml"


@pytest.fixture(scope="module")
def shop():
    with World() as world:
        yield Shop(world)


def sidecar_of(objects):
    return pod_template(objects["Deployment"])["spec"]["initContainers"][0]


def test_the_library_and_the_manuals_chart_pass_lint(shop):
    assert "0 chart(s) failed" in shop.helm("lint", "--strict", K8S / "helm")
    assert "0 chart(s) failed" in shop.helm("lint", "--strict", ".", MONITORED)


def test_the_manuals_values_work_and_nothing_optional_is_made(shop):
    objects = shop.render()
    assert list(objects) == ["Deployment"]
    version = yaml.safe_load((K8S / "helm/Chart.yaml").read_text())["version"]
    assert sidecar_of(objects)["image"] == f"registry.example.com/sidelock:{version}"
    assert named(sidecar_of(objects)["env"])["SIDELOCK_TTL"]["value"] == "15s"


def test_an_image_may_be_pinned(shop):
    digest = "sha256:" + "0" * 64
    image = {"repository": "host:5000/lock", "tag": "7", "digest": digest, "pullPolicy": "Always"}
    for container in pod_template(shop.render(image=image)["Deployment"])["spec"]["initContainers"]:
        assert container["image"] == f"host:5000/lock:7@{digest}"
        assert container["imagePullPolicy"] == "Always"


def test_settings_arrive_as_they_were_written(shop):
    text = '{{ .Release.Name }}: "é" #\n- x'
    settings = {"prefix": text, "settle": 0, "ttl": 1000000, "redlock": False}
    env = named(sidecar_of(shop.render(settings=settings))["env"])
    values = [env[f"SIDELOCK_{flag.upper()}"]["value"] for flag in settings]
    assert values == [text, "0", "1000000", "false"]


def test_the_schema_has_the_sidecars_flags(world):
    flags = set(re.findall(r"(?m)^  --([a-z-]+)", world.run(program("sidelockd"), "--help").stdout))
    schema = json.loads((K8S / "helm/values.schema.json").read_text())
    withheld = {"help", "version", "dev", "listen", "socket", "max-memory"}
    assert schema["properties"]["settings"]["properties"].keys() == flags - withheld


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"podmonitor": {"enabled": True}}, "podmonitor"),
        ({"settings": {"tll": "15s"}}, "tll"),
        ({"settings": {"metrics": "127.0.0.1:9479"}}, "metrics"),
        ({"image": {"repository": "sidelock:0.2.0"}}, "repository"),
        ({"networkPolicy": {"enabled": True}}, "allows nothing"),
        ({"podMonitor": {"enabled": True}, "settings": {"metrics": ""}}, "need the metrics"),
    ],
)
def test_a_wrong_value_is_named(shop, values, cause):
    with pytest.raises(HelmError, match=cause):
        shop.render(**values)


def test_a_cluster_without_native_sidecars_is_refused(shop):
    assert sidecar_of(shop.render("--kube-version=v1.29.0-eks-1"))
    with pytest.raises(HelmError, match=r"needs the native sidecars of Kubernetes 1\.29"):
        shop.render("--kube-version=v1.28.9")


def test_disabled_it_leaves_nothing(shop):
    assert "sidelock" not in json.dumps(shop.render(MONITORED, enabled=False))


def test_under_an_alias_in_an_umbrella_chart_it_reads_its_own_values(world):
    shop = Shop(world, alias="locks")
    (shop.folder / "values.yaml").unlink()
    (world.folder / "mall/charts").mkdir(parents=True)
    mall = {"apiVersion": "v2", "name": "mall", "version": "1.0.0"}
    mall["dependencies"] = [{"name": "shop", "version": "1.0.0"}]
    (world.folder / "mall/Chart.yaml").write_text(yaml.safe_dump(mall))
    (world.folder / "mall/charts/shop").symlink_to(shop.folder)
    values = {"global": {"team": "a"}, "shop": {"locks": {"secretName": "ours"}}}
    assert "secretName: ours" in shop.helm("template", "../mall", values=values)

    (shop.folder / "templates/wrong.yaml").write_text('{{ include "sidelock.volumes" .Values }}')
    with pytest.raises(HelmError, match=r"pass \$ and not a dot"):
        shop.helm("template", ".")


def test_alerts_and_dashboard_are_the_projects_own(shop):
    objects = shop.render(MONITORED)
    alerts = yaml.safe_load((K8S / "monitoring/alerts.yaml").read_text())
    assert objects["PrometheusRule"]["spec"] == alerts
    assert objects["PrometheusRule"]["metadata"]["labels"]["release"] == "prometheus"
    dashboard = (K8S / "monitoring/dashboard.json").read_text()
    assert objects["ConfigMap"]["data"] == {"sidelock.json": dashboard}
    assert objects["ConfigMap"]["metadata"]["labels"]["grafana_dashboard"] == "1"


@pytest.mark.parametrize("release", ["web", "w" * 53])
def test_monitor_and_policy_find_the_pod_and_its_port(shop, release):
    objects = shop.render(MONITORED, release=release, settings={"metrics": ":9480"})
    labels = pod_template(objects["Deployment"])["metadata"]["labels"]
    monitor, policy = objects["PodMonitor"]["spec"], objects["NetworkPolicy"]["spec"]
    ((label, value),) = monitor["selector"]["matchLabels"].items()
    assert labels[label] == value
    assert len(value) <= 63
    assert policy["podSelector"] == monitor["selector"]

    port = named(sidecar_of(objects)["ports"])[monitor["podMetricsEndpoints"][0]["port"]]
    assert port["containerPort"] == policy["ingress"][0]["ports"][0]["port"] == 9480
    wanted = yaml.safe_load(pasted("helm.md")["monitored.yaml"])["sidelock"]["networkPolicy"]
    assert policy["ingress"][0]["from"] == wanted["prometheus"]
    *redis, dns = policy["egress"]
    assert redis == wanted["redis"]
    assert {each["port"] for each in dns["ports"]} == {53}


@pytest.mark.parametrize(("without", "left"), [("redis", "Ingress"), ("prometheus", "Egress")])
def test_a_direction_with_no_rules_is_not_denied(shop, without, left):
    policy = shop.render(MONITORED, networkPolicy={without: []})["NetworkPolicy"]
    assert policy["spec"]["policyTypes"] == [left]
