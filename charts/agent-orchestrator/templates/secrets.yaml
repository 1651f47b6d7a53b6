{{- /* Each is generated once, and read back at every upgrade. */ -}}

{{- if not .Values.keys.existingSecret }}
{{- $part := dict "root" . "component" "keys" }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace (include "orchestrator.name" $part) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "orchestrator.metadata" $part | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
# A tool that renders without a cluster to read makes a new key each time. Refusing it saves the credentials.
immutable: true
data:
  {{- $kept.data | default (dict "encryptionKey" (randBytes 32 | b64enc)) | toYaml | nindent 2 }}
{{- end }}

{{- if include "orchestrator.generatesTokens" . }}
{{- $part := dict "root" . "component" "tokens" }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace (include "orchestrator.name" $part) }}
{{- $data := dict }}
{{- $identities := dict }}
{{- range $subject, $roles := dict "customer" (list "customer") "manager" (list "manager" "operator") "gateway" (list "gateway" "customer") "openwebui" (list) }}
{{- $token := printf "%s-%s" $subject (randAlphaNum 32) }}
{{- $_ := set $data $subject (b64enc $token) }}
{{- $_ := set $identities $token (dict "subject" $subject "roles" $roles) }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "orchestrator.metadata" $part | nindent 2 }}
data:
  {{- $kept.data | default (set $data "identities" (toJson $identities | b64enc)) | toYaml | nindent 2 }}
{{- end }}
