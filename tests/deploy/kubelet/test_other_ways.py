"""A pod from the chart, and one from injection. test_admission.py compares their specs."""

from deploy.charts import Shop
from deploy.control_plane import injection_folder
from deploy.kubelet.namespace import containers, example
from deploy.kubelet.node import eventually
from deploy.manifests import pod_template


def test_an_injected_pod_leads(node, shop):
    node.kubectl("apply", "--kustomize", injection_folder())
    template = pod_template(example("singleton"))
    template["metadata"]["name"] = "bare"
    template["metadata"]["labels"]["sidelock"] = "inject"
    template["metadata"]["annotations"] = {"sidelock/settle": "0"}
    pod = {"apiVersion": "v1", "kind": "Pod", **template}
    trial = ["create", "--dry-run=server", "-ojson", "-f-"]
    eventually(lambda: "sidelockd" in shop.kubectl(*trial, resource=pod), "the policy")

    shop.apply(pod)

    (bare,) = shop.ready_pods("app=singleton", 1)
    assert bare.holds(eventually(lambda: bare.token))


def test_a_pod_of_the_manuals_chart_leads(world, shop):
    image = {"repository": "localhost/sidelock", "tag": "local"}
    deployment = Shop(world).render(image=image, settings={"settle": 0})["Deployment"]
    template, singleton = pod_template(deployment), example("singleton")
    template["metadata"]["labels"]["led"] = "yes"
    # The manual's application has no image here, so the singleton takes its place.
    template["spec"]["securityContext"] = pod_template(singleton)["spec"]["securityContext"]
    template["spec"]["containers"][0] |= containers(singleton)["daemon"]

    shop.apply(deployment)

    (pod,) = shop.ready_pods("led=yes", 1)
    assert pod.holds(eventually(lambda: pod.token))
