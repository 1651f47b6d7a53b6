{{/*
A "part" is {root, component, values}: the chart's context, one of api, worker, controller and backup, and the
values that hold its replicas and resources.

Under `helm upgrade --reuse-values`, a value that release 0.1.0 lacked has no default, and its parent may be
absent too. So the templates repeat those defaults, and reach such a value as (.Values.parent).child.
*/}}

{{/* Leaves room for the longest suffix, "-controller". */}}
{{- define "orchestrator.fullname" -}}
{{- $name := contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) -}}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "orchestrator.name" -}}
{{- include "orchestrator.fullname" .root }}{{ if ne .component "api" }}-{{ .component }}{{ end -}}
{{- end }}

{{- define "orchestrator.releaseSelector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "orchestrator.selector" -}}
{{ include "orchestrator.releaseSelector" .root }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "orchestrator.metadata" -}}
name: {{ include "orchestrator.name" . | quote }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "orchestrator.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
  helm.sh/chart: {{ printf "%s-%s" .root.Chart.Name .root.Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "orchestrator.runsNamespace" -}}
{{- (.Values.runs).namespace | default .Release.Namespace -}}
{{- end }}

{{/* A CronJob's name has at most 52 characters. */}}
{{- define "orchestrator.backupName" -}}
{{- $name := include "orchestrator.fullname" . -}}
{{- if gt (len $name) 45 }}{{ trunc 37 $name }}{{ sha256sum $name | trunc 8 }}{{ else }}{{ $name }}{{ end }}-backup
{{- end }}

{{- define "orchestrator.dataClaim" -}}
{{- .Values.persistence.existingClaim | default (printf "%s-data" (include "orchestrator.fullname" .)) -}}
{{- end }}

{{/* Takes (list root address). A host with no dot is a Service of ours, which other namespaces know by more. */}}
{{- define "orchestrator.qualified" -}}
{{- $whole := printf "${1}${2}.%s.svc${3}" (first .).Release.Namespace -}}
{{- regexReplaceAll "^([a-z]+://(?:[^/]*@)?)?([-a-zA-Z0-9]+)((?::[0-9]+)?/?)$" (last .) $whole -}}
{{- end }}

{{- define "orchestrator.port" }}8081{{ end }}

{{- define "orchestrator.serviceUrl" -}}
http://{{ include "orchestrator.fullname" . }}.{{ .Release.Namespace }}.svc:{{ .Values.service.port }}
{{- end }}

{{- define "orchestrator.publicUrl" -}}
{{- if .Values.config.publicUrl }}{{ .Values.config.publicUrl }}
{{- else if .Values.ingress.enabled }}http{{ if .Values.ingress.tlsSecret }}s{{ end }}://{{ .Values.ingress.host }}
{{- else }}{{ include "orchestrator.serviceUrl" . }}
{{- end }}
{{- end }}

{{- define "orchestrator.serviceAccount" -}}
{{- .Values.serviceAccount.existingName | default (include "orchestrator.fullname" .) -}}
{{- end }}

{{/* The rest give "true" or nothing. */}}

{{- define "orchestrator.usesCluster" -}}
{{- if has "kubernetes" (list .Values.catalog.source .Values.config.launcher) }}true{{ end -}}
{{- end }}

{{- define "orchestrator.runsApart" -}}
{{- if ne (include "orchestrator.runsNamespace" .) .Release.Namespace }}true{{ end -}}
{{- end }}

{{- define "orchestrator.hasPrivateCa" -}}
{{- if or (.Values.privateCa).configMap (.Values.privateCa).secret }}true{{ end -}}
{{- end }}

{{- define "orchestrator.hasNats" -}}
{{- if or .Values.nats.url .Values.nats.existingSecret }}true{{ end -}}
{{- end }}

{{- define "orchestrator.generatesTokens" -}}
{{- $given := merge (dict) (.Values.env | default dict) (.Values.secretEnv | default dict) -}}
{{- $byHand := or (hasKey $given "AGENT_STATIC_IDENTITIES") (hasKey $given "AGENT_OIDC_ISSUER") -}}
{{- if not (or .Values.identity.existingSecret .Values.identity.oidc.issuer $byHand) }}true{{ end -}}
{{- end }}
