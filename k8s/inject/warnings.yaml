# Tells whoever puts the label where it does nothing. It refuses nothing.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sidelock-label
spec:
  failurePolicy: Ignore
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: sidelock, operator: Exists}]
    resourceRules:
      - apiGroups: ["", apps, batch]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [namespaces, pods, deployments, statefulsets, daemonsets, jobs, cronjobs]
  variables:
    - name: label
      expression: object.metadata.?labels.?sidelock.orValue("skip")
    - name: kind
      expression: request.kind.kind
    - name: template
      expression: |-
        variables.kind == "CronJob" ? dyn(object).spec.jobTemplate.spec.template : dyn(object).spec.template
  validations:
    - expression: variables.label in ["inject", "skip"]
      message: 'this label adds no sidecar; the one that does is `sidelock: inject`'
    - expression: |-
        variables.label != "inject" || variables.kind == "Pod" ||
        (variables.kind != "Namespace" && variables.template.?metadata.?labels.?sidelock.hasValue())
      message: '`sidelock: inject` adds no sidecar here; put it on the pod template'
    - expression: |-
        variables.label != "inject" || variables.kind != "Pod" ||
        (dyn(object).spec.?initContainers.orValue([]) + dyn(object).spec.containers)
          .exists(each, each.name == "sidelockd")
      message: >-
        this pod has no sidecar; it is injected only when a pod is created, and only if the API server
        has the feature MutatingAdmissionPolicy
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sidelock-label
spec:
  policyName: sidelock-label
  validationActions: [Warn]
