{{/* What a chart includes. Each takes that chart's top context. */}}

{{/* First in a pod's initContainers, so that its own can take locks too. */}}
{{- define "sidelock.initContainers" -}}
{{ include "sidelock.render" (list . "sidelock.own.initContainers") }}
{{- end }}

{{/* In the volumeMounts of each container that takes locks. */}}
{{- define "sidelock.volumeMounts" -}}
{{ include "sidelock.render" (list . "sidelock.own.volumeMounts") }}
{{- end }}

{{/* In the pod's volumes. */}}
{{- define "sidelock.volumes" -}}
{{ include "sidelock.render" (list . "sidelock.own.volumes") }}
{{- end }}

{{/* In the pod's labels. The PodMonitor and the NetworkPolicy select pods by it. */}}
{{- define "sidelock.podLabels" -}}
{{ include "sidelock.render" (list . "sidelock.own.podLabels") }}
{{- end }}

{{/* In a file of its own: whichever of the optional objects are enabled. */}}
{{- define "sidelock.objects" -}}
{{ include "sidelock.render" (list . "sidelock.own.objects") }}
{{- end }}
