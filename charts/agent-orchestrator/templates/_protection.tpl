{{/*
What no run may be given. A component that is off counts too, so that turning it on does not roll the API.
The service protects Helm's own Secrets without being told.
*/}}
{{- define "orchestrator.protectionSettings" -}}
{{- $values := .Values -}}
{{- $secrets := list -}}
{{- if not (include "orchestrator.runsApart" .) }}
{{- $name := include "orchestrator.fullname" . }}
{{- $temporal := index $values "temporal-engine" "temporal" }}
{{- $secrets = list (print $name "-keys") (print $name "-tokens") }}
{{- $secrets = concat $secrets (list $temporal.clientCertificateSecret $values.controller.natsSecret $values.ingress.tlsSecret ($values.privateCa).secret) }}
{{- $secrets = concat $secrets ($values.nats.credentialsSecrets | default list) }}
{{- range list $values.model $values.identity $values.keys $values.database $values.nats $values.gateway $values.tracing $values.backup $temporal }}
{{- $secrets = append $secrets (.).existingSecret }}
{{- end }}
{{- range concat ($values.imagePullSecrets | default list) (values ($values.secretEnv | default dict)) }}
{{- $secrets = append $secrets (.).name }}
{{- end }}
{{- range list $values $values.api (index $values "temporal-engine") $values.controller $values.backup }}
{{- $added := pick (. | default dict) "envFrom" "extraVolumes" "initContainers" "extraContainers" }}
{{- $secrets = concat $secrets (include "orchestrator.secretsIn" $added | splitList ",") }}
{{- end }}
{{- range ($values.runs).sharedSecrets }}{{ $secrets = without $secrets . }}{{ end }}
AGENT_PROTECTED_SERVICE_ACCOUNTS: {{ printf "%s,%s-controller" (include "orchestrator.serviceAccount" .) $name | quote }}
{{- end }}
AGENT_PROTECTED_SECRETS: {{ concat $secrets (($values.runs).protectedSecrets | default list) | compact | uniq | sortAlpha | join "," | quote }}
{{- end }}

{{/* The Secrets that a piece of a pod's spec names, at any depth, each followed by a comma. */}}
{{- define "orchestrator.secretsIn" -}}
{{- if kindIs "slice" . }}
{{- range . }}{{ include "orchestrator.secretsIn" . }}{{ end }}
{{- else if kindIs "map" . }}
{{- range $field, $value := . }}
{{- if eq $field "secretName" }}{{ $value }},
{{- else if and (kindIs "map" $value) (regexMatch "^(secret|secretKeyRef|.*[sS]ecretRef)$" $field) }}{{ $value.name | default $value.secretName }},
{{- else }}{{ include "orchestrator.secretsIn" $value }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
