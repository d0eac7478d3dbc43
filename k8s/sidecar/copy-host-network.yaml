# Copies the parts of host-network.yaml over those of pod.yaml.
- source:
    name: sidelock-host-network-parts
    fieldPath: template.spec.initContainers.0.env.[name=SIDELOCK_METRICS]
  targets:
    - select: {annotationSelector: "sidelock=template,sidelock-host-network=true"}
      fieldPaths:
        - spec.template.spec.initContainers.[name=sidelockd].env.[name=SIDELOCK_METRICS]
    - select: {annotationSelector: "sidelock=jobTemplate,sidelock-host-network=true"}
      fieldPaths:
        - spec.jobTemplate.spec.template.spec.initContainers.[name=sidelockd].env.[name=SIDELOCK_METRICS]
- source:
    name: sidelock-host-network-parts
    fieldPath: template.spec.initContainers.0.startupProbe
  targets:
    - select: {annotationSelector: "sidelock=template,sidelock-host-network=true"}
      fieldPaths:
        - spec.template.spec.initContainers.[name=sidelockd].startupProbe
    - select: {annotationSelector: "sidelock=jobTemplate,sidelock-host-network=true"}
      fieldPaths:
        - spec.jobTemplate.spec.template.spec.initContainers.[name=sidelockd].startupProbe
- source:
    name: sidelock-host-network-parts
    fieldPath: template.spec.initContainers.0.livenessProbe
  targets:
    - select: {annotationSelector: "sidelock=template,sidelock-host-network=true"}
      fieldPaths:
        - spec.template.spec.initContainers.[name=sidelockd].livenessProbe
    - select: {annotationSelector: "sidelock=jobTemplate,sidelock-host-network=true"}
      fieldPaths:
        - spec.jobTemplate.spec.template.spec.initContainers.[name=sidelockd].livenessProbe
