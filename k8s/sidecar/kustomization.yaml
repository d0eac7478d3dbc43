# Adds the sidecar to every workload, unless it or its pod template is labelled `sidelock: skip`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - pod.yaml
  - host-network.yaml

patches:
  # These mark each workload with where its pod is.
  - target: {kind: Deployment|StatefulSet|DaemonSet|Job, labelSelector: sidelock!=skip}
    patch: |-
      kind: Deployment
      metadata: {name: any, annotations: {sidelock: template}}
      spec: {template: {metadata: {labels: {}}}}
  - target: {kind: CronJob, labelSelector: sidelock!=skip}
    patch: |-
      kind: CronJob
      metadata: {name: any, annotations: {sidelock: jobTemplate}}
      spec: {jobTemplate: {spec: {template: {metadata: {labels: {}}}}}}

  # A selector cannot look into the pod, so what matters there becomes annotations for a while.
  # Kustomize copies a missing field as "null".
  - target: {annotationSelector: sidelock=template}
    patch: |-
      - {op: copy, from: /spec/template/metadata/labels/sidelock, path: /metadata/annotations/sidelock-label}
      - {op: copy, from: /spec/template/spec/hostNetwork, path: /metadata/annotations/sidelock-host-network}
  - target: {annotationSelector: sidelock=jobTemplate}
    patch: |-
      - {op: copy, from: /spec/jobTemplate/spec/template/metadata/labels/sidelock, path: /metadata/annotations/sidelock-label}
      - {op: copy, from: /spec/jobTemplate/spec/template/spec/hostNetwork, path: /metadata/annotations/sidelock-host-network}
  - target: {annotationSelector: sidelock-label=skip}
    patch: |-
      - {op: remove, path: /metadata/annotations/sidelock}

  # Our containers go before the workload's own init containers, so that those can take locks too.
  - target: {annotationSelector: sidelock=template}
    patch: |-
      kind: Deployment
      metadata: {name: any}
      spec:
        template:
          spec:
            initContainers: [{name: sidelockd}, {name: sidelock-install}]
  - target: {annotationSelector: sidelock=jobTemplate}
    patch: |-
      kind: CronJob
      metadata: {name: any}
      spec:
        jobTemplate:
          spec:
            template:
              spec:
                initContainers: [{name: sidelockd}, {name: sidelock-install}]

replacements:
  - path: copy.yaml
  - path: copy-host-network.yaml

transformers:
  - |-
    apiVersion: builtin
    kind: PatchTransformer
    metadata: {name: drop-sidelock-port}
    target: {annotationSelector: "sidelock=template,sidelock-host-network=true"}
    patch: |-
      - {op: remove, path: /spec/template/spec/initContainers/0/ports}
  - |-
    apiVersion: builtin
    kind: PatchTransformer
    metadata: {name: drop-sidelock-job-port}
    target: {annotationSelector: "sidelock=jobTemplate,sidelock-host-network=true"}
    patch: |-
      - {op: remove, path: /spec/jobTemplate/spec/template/spec/initContainers/0/ports}
  # The parts have served. Left in, they would clash where two bases use this component.
  - |-
    apiVersion: builtin
    kind: PatchTransformer
    metadata: {name: drop-sidelock-parts}
    target: {kind: PodTemplate, name: sidelock-parts|sidelock-host-network-parts}
    patch: |-
      $patch: delete
      apiVersion: v1
      kind: PodTemplate
      metadata: {name: any}
  - |-
    apiVersion: builtin
    kind: PatchTransformer
    metadata: {name: drop-sidelock-annotations}
    target: {annotationSelector: sidelock-label}
    patch: |-
      - {op: remove, path: /metadata/annotations/sidelock-label}
      - {op: remove, path: /metadata/annotations/sidelock-host-network}
