# As ../sidecar, for clusters without native sidecars: sidelockd is an ordinary container.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

components:
  - ../sidecar

patches:
  - target: {annotationSelector: sidelock=template}
    patch: |-
      - {op: test, path: /spec/template/spec/initContainers/0/name, value: sidelockd}
      - {op: remove, path: /spec/template/spec/initContainers/0/restartPolicy}
      - {op: move, from: /spec/template/spec/initContainers/0, path: /spec/template/spec/containers/-}
  # An ordinary container would keep a Job from ever completing. This fails the build, and its error
  # shows the path.
  - target: {kind: Job|CronJob, annotationSelector: sidelock}
    patch: |-
      - {op: remove, path: "/a Job's sidecar needs Kubernetes 1.29; label it sidelock: skip"}
