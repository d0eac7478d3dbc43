# Injection for Kubernetes 1.34 and 1.35. The API server needs:
#   --feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../inject

patches:
  - target: {kind: MutatingAdmissionPolicy|MutatingAdmissionPolicyBinding}
    patch: |-
      - {op: replace, path: /apiVersion, value: admissionregistration.k8s.io/v1beta1}
