{{/* The parts of files/pod.yaml, with the values applied. See sidelock.render for the context. */}}

{{- define "sidelock.own.initContainers" -}}
{{- $cluster := .Caller.Capabilities.KubeVersion.Version -}}
{{- /* With no cluster to ask, some builds of Helm say v1.20.0. */ -}}
{{- if and (semverCompare "<1.29-0" $cluster) (ne $cluster "v1.20.0") -}}
  {{- fail (printf "Sidelock's chart needs the native sidecars of Kubernetes 1.29, and this is %s" $cluster) -}}
{{- end -}}
{{- $containers := (.Files.Get "files/pod.yaml" | fromYaml).template.spec.initContainers -}}
{{- range $container := $containers -}}
  {{- $_ := set $container "image" (include "sidelock.own.image" (list $ $container.image)) -}}
  {{- with $.Values.image.pullPolicy }}{{ $_ := set $container "imagePullPolicy" . }}{{ end -}}
  {{- if eq $container.name "sidelockd" -}}
    {{- include "sidelock.own.configure" (list $ $container) -}}
  {{- end -}}
{{- end -}}
{{ toYaml $containers }}
{{- end }}

{{/* (list CONTEXT DEFAULT-IMAGE) */}}
{{- define "sidelock.own.image" -}}
{{- $image := (first .).Values.image -}}
{{- $default := splitList ":" (last .) -}}
{{- $tag := empty $image.repository | ternary (last $default) (first .).Chart.AppVersion -}}
{{ $image.repository | default (first $default) }}:{{ $image.tag | default $tag }}
{{- with $image.digest }}@{{ . }}{{ end -}}
{{- end }}

{{/* (list CONTEXT CONTAINER): changes the container sidelockd in place. */}}
{{- define "sidelock.own.configure" -}}
{{- $values := (first .).Values -}}
{{- $sidecar := last . -}}
{{- $settings := $values.settings | default dict -}}
{{- $env := list -}}
{{- range $variable := $sidecar.env -}}
  {{- if not (hasKey $settings (trimPrefix "SIDELOCK_" $variable.name | lower | replace "_" "-")) -}}
    {{- with dig "valueFrom" "secretKeyRef" "" $variable -}}
      {{- $_ := set . "name" ($values.secretName | default .name) -}}
    {{- end -}}
    {{- $env = append $env $variable -}}
  {{- end -}}
{{- end -}}
{{- range $flag, $value := $settings -}}
  {{- /* toString would write a large number with an exponent. */ -}}
  {{- $text := kindIs "string" $value | ternary $value (toJson $value) -}}
  {{- $env = append $env (dict "name" (print "SIDELOCK_" $flag | upper | replace "-" "_") "value" $text) -}}
{{- end -}}
{{- $_ := set $sidecar "env" $env -}}

{{- if $settings.metrics -}}
  {{- $_ := set (first $sidecar.ports) "containerPort" (splitList ":" $settings.metrics | last | atoi) -}}
{{- else if hasKey $settings "metrics" -}}
  {{- $portless := first ((first .).Files.Get "files/host-network.yaml" | fromYaml).template.spec.initContainers -}}
  {{- range $field, $value := omit $portless "env" }}{{ $_ := set $sidecar $field $value }}{{ end -}}
  {{- $_ := unset $sidecar "ports" -}}
{{- end -}}

{{- range $kind, $quantities := $values.resources -}}
  {{- range $resource, $quantity := $quantities -}}
    {{- $_ := set (get $sidecar.resources $kind) $resource $quantity -}}
    {{- if not $quantity }}{{ $_ := unset (get $sidecar.resources $kind) $resource }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{- define "sidelock.own.volumeMounts" -}}
{{ (first (.Files.Get "files/pod.yaml" | fromYaml).template.spec.containers).volumeMounts | toYaml }}
{{- end }}

{{- define "sidelock.own.volumes" -}}
{{- $volumes := (.Files.Get "files/pod.yaml" | fromYaml).template.spec.volumes -}}
{{- range $volumes -}}
  {{- with .secret }}{{ $_ := set . "secretName" ($.Values.secretName | default .secretName) }}{{ end -}}
{{- end -}}
{{ toYaml $volumes }}
{{- end }}

{{- define "sidelock.own.podLabels" -}}
sidelock/release: {{ include "sidelock.own.name" . | quote }}
{{- end }}
