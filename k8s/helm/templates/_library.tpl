{{/*
sidelock.render (list ROOT NAME): the template NAME, unless Sidelock is disabled.
A library's templates are given their caller's values and files. So NAME gets this chart's own in
.Values and .Files, and the caller's context in .Caller.
*/}}
{{- define "sidelock.render" -}}
{{- $root := first . -}}
{{- $own := dict -}}
{{- if kindIs "map" $root -}}
  {{- range $root.Subcharts -}}
    {{- if index .Chart.Annotations "sidelock/library" }}{{ $own = . }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- if not $own -}}
  {{- fail "Sidelock's templates need the top context of a chart that depends on sidelock: inside `range` or `with`, pass $ and not a dot" -}}
{{- end -}}
{{- if $own.Values.enabled -}}
  {{- include (last .) (dict "Values" $own.Values "Files" $own.Files "Chart" $own.Chart "Caller" $root) -}}
{{- end -}}
{{- end }}

{{/* The name of this release's objects, and the value of its pods' label. */}}
{{- define "sidelock.own.name" -}}
{{- $name := printf "%s-%s" .Caller.Release.Name .Caller.Chart.Name -}}
{{- if or (gt (len $name) 54) (not (regexMatch "^[a-z0-9.-]+$" $name)) -}}
  {{- $name = printf "%s-%s" (.Caller.Release.Name | trunc 45 | trimSuffix ".") (sha256sum $name | trunc 8) -}}
{{- end -}}
{{ $name }}-sidelock
{{- end }}
