# Adds the sidecar to every workload that is not labelled `sidelock: skip`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - pod.yaml

# These mark each workload with where its pod is, and put our containers before its own init
# containers, so that those can take locks too.
patches:
  - target: {kind: Deployment|StatefulSet|DaemonSet|Job, labelSelector: sidelock!=skip}
    patch: |-
      kind: Deployment
      metadata: {name: any, annotations: {sidelock: template}}
      spec:
        template:
          spec:
            initContainers: [{name: sidelockd}, {name: sidelock-install}]
  - target: {kind: CronJob, labelSelector: sidelock!=skip}
    patch: |-
      kind: CronJob
      metadata: {name: any, annotations: {sidelock: jobTemplate}}
      spec:
        jobTemplate:
          spec:
            template:
              spec:
                initContainers: [{name: sidelockd}, {name: sidelock-install}]

replacements:
  - path: copy.yaml

# pod.yaml has served. Left in, it would clash with itself where two bases use this component.
transformers:
  - |-
    apiVersion: builtin
    kind: PatchTransformer
    metadata: {name: drop-sidelock-parts}
    patch: |-
      $patch: delete
      apiVersion: v1
      kind: PodTemplate
      metadata: {name: sidelock-parts}
