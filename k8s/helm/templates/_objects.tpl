{{/* The optional objects. See sidelock.render for the context. */}}

{{- define "sidelock.own.objects" -}}
{{- range $object := list "podMonitor" "prometheusRule" "dashboard" "networkPolicy" }}
{{- $values := get $.Values $object }}
{{- if $values.enabled }}
---
{{ include (print "sidelock.own." $object) $ }}
metadata:
  name: {{ include "sidelock.own.name" $ | quote }}
  namespace: {{ $.Caller.Release.Namespace | quote }}
  labels:
    {{- include "sidelock.own.podLabels" $ | nindent 4 }}
    {{- range $label, $value := $values.labels }}
    {{- if kindIs "string" $value }}
    {{ quote $label }}: {{ quote $value }}
    {{- end }}
    {{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* The sidecar's metrics port, in JSON. It fails if there is none. */}}
{{- define "sidelock.own.metricsPort" -}}
{{- range include "sidelock.own.initContainers" . | fromYamlArray -}}
  {{- if eq .name "sidelockd" -}}
    {{- required "Sidelock's podMonitor and networkPolicy.prometheus need the metrics, which settings.metrics turns off" .ports | first | toJson -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{- define "sidelock.own.podMonitor" -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
spec:
  selector:
    matchLabels: {{- include "sidelock.own.podLabels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: {{ (include "sidelock.own.metricsPort" . | fromJson).name }}
      interval: {{ .Values.podMonitor.interval }}
      # The alerts and the dashboard name a sidecar by its instance.
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_name], targetLabel: instance}
{{- end }}

{{- define "sidelock.own.prometheusRule" -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
spec: {{- .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}

{{- define "sidelock.own.dashboard" -}}
apiVersion: v1
kind: ConfigMap
data: {{- dict "sidelock.json" (.Files.Get "files/dashboard.json") | toYaml | nindent 2 }}
{{- end }}

{{/* A direction with no rules is left out, as naming it would deny all its traffic. */}}
{{- define "sidelock.own.networkPolicy" -}}
{{- $policy := .Values.networkPolicy -}}
{{- if not (or $policy.redis $policy.prometheus) -}}
  {{- fail "Sidelock's networkPolicy allows nothing: give it `redis`, `prometheus` or both" -}}
{{- end -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
spec:
  podSelector:
    matchLabels: {{- include "sidelock.own.podLabels" . | nindent 6 }}
  policyTypes:
    {{- if $policy.prometheus }}
    - Ingress
    {{- end }}
    {{- if $policy.redis }}
    - Egress
    {{- end }}
  {{- with $policy.prometheus }}
  ingress:
    - from: {{- toYaml . | nindent 8 }}
      ports: [{port: {{ (include "sidelock.own.metricsPort" $ | fromJson).containerPort }}, protocol: TCP}]
  {{- end }}
  {{- with $policy.redis }}
  egress: {{- toYaml . | nindent 4 }}
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
  {{- end }}
{{- end }}
