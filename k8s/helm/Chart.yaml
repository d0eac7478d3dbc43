apiVersion: v2
name: sidelock
description: Templates that add the Sidelock sidecar to a chart's pods
type: library
version: 0.2.0
appVersion: 0.2.0
annotations:
  # The templates find their own chart by this, as an alias changes its name.
  sidelock/library: "true"
