# Copies the parts of pod.yaml into the marked workloads. The mount goes first, to every container,
# as ours are then replaced whole.
- source:
    name: sidelock-parts
    fieldPath: template.spec.containers.0.volumeMounts.0
  targets:
    - select: {annotationSelector: sidelock=template}
      options: {create: true}
      fieldPaths:
        - spec.template.spec.containers.*.volumeMounts.[name=sidelock]
        - spec.template.spec.initContainers.*.volumeMounts.[name=sidelock]
    - select: {annotationSelector: sidelock=jobTemplate}
      options: {create: true}
      fieldPaths:
        - spec.jobTemplate.spec.template.spec.containers.*.volumeMounts.[name=sidelock]
        - spec.jobTemplate.spec.template.spec.initContainers.*.volumeMounts.[name=sidelock]
- source:
    name: sidelock-parts
    fieldPath: template.spec.initContainers.[name=sidelockd]
  targets:
    - select: {annotationSelector: sidelock=template}
      options: {create: true}
      fieldPaths:
        - spec.template.spec.initContainers.[name=sidelockd]
    - select: {annotationSelector: sidelock=jobTemplate}
      options: {create: true}
      fieldPaths:
        - spec.jobTemplate.spec.template.spec.initContainers.[name=sidelockd]
- source:
    name: sidelock-parts
    fieldPath: template.spec.initContainers.[name=sidelock-install]
  targets:
    - select: {annotationSelector: sidelock=template}
      options: {create: true}
      fieldPaths:
        - spec.template.spec.initContainers.[name=sidelock-install]
    - select: {annotationSelector: sidelock=jobTemplate}
      options: {create: true}
      fieldPaths:
        - spec.jobTemplate.spec.template.spec.initContainers.[name=sidelock-install]
- source:
    name: sidelock-parts
    fieldPath: template.spec.volumes.[name=sidelock]
  targets:
    - select: {annotationSelector: sidelock=template}
      options: {create: true}
      fieldPaths:
        - spec.template.spec.volumes.[name=sidelock]
    - select: {annotationSelector: sidelock=jobTemplate}
      options: {create: true}
      fieldPaths:
        - spec.jobTemplate.spec.template.spec.volumes.[name=sidelock]
- source:
    name: sidelock-parts
    fieldPath: template.spec.volumes.[name=sidelock-secret]
  targets:
    - select: {annotationSelector: sidelock=template}
      options: {create: true}
      fieldPaths:
        - spec.template.spec.volumes.[name=sidelock-secret]
    - select: {annotationSelector: sidelock=jobTemplate}
      options: {create: true}
      fieldPaths:
        - spec.jobTemplate.spec.template.spec.volumes.[name=sidelock-secret]
