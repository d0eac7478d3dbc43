apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../redis
  - singleton.yaml
components:
  - ../../sidecar
