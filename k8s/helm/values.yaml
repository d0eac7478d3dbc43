# In your chart, these go under `sidelock:`. What is left empty stays as in files/pod.yaml.

# With false, every template gives nothing.
enabled: true

image:
  repository: ""
  # With a repository of your own, the default is this chart's version.
  tag: ""
  digest: ""
  pullPolicy: ""

# The Secret that has Redis's `url` and `password`.
secretName: ""

# sidelockd's flags without their dashes, such as `ttl: 15s`.
# A pod with hostNetwork needs `metrics: ""`, or a port that is free on every node.
settings: {}

# Merged into those of the container sidelockd. "" removes one.
resources: {}

podMonitor:
  enabled: false
  labels: {}
  interval: 15s

# The alerts and the dashboard cover every sidecar that Prometheus sees, so one release is enough.
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard loader.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# For namespaces that deny by default. It selects whole pods, so in any other namespace it cuts off
# the application's own traffic.
networkPolicy:
  enabled: false
  # Egress rules that reach Redis and its Sentinels. DNS is allowed with them.
  redis: []
  # The peers that may read the metrics.
  prometheus: []
