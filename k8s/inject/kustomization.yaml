# Gives the sidecar to every new pod that is labelled `sidelock: inject`. For Kubernetes 1.36 and later.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - policy.yaml
  - warnings.yaml
