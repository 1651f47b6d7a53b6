{{/*
Settings go in the pod template and not in a ConfigMap. So a change rolls the pods, and an old pod that
restarts in the middle of a rollout keeps its old engine.

A setting is a plain value, or {secretKeyRef: {name, key}}. An empty one is left out.
*/}}

{{/* What the API and the workers must agree on, as YAML. */}}
{{- define "orchestrator.settings" -}}
{{- $name := include "orchestrator.fullname" . -}}
AGENT_HTTP_HOST: 0.0.0.0
AGENT_DATA_DIR: /data
AGENT_ENGINE: {{ .Values.config.agentEngine }}
AGENT_PUBLIC_URL: {{ include "orchestrator.publicUrl" . | quote }}
AGENT_DRAIN_SECONDS: {{ .Values.config.drainSeconds }}
{{ include "orchestrator.commonSettings" . }}
{{- with .Values.tracing }}
{{- if .endpoint }}
OTEL_EXPORTER_OTLP_ENDPOINT: {{ .endpoint | quote }}
OTEL_EXPORTER_OTLP_HEADERS: {{ include "orchestrator.fromSecret" (list .existingSecret .existingSecretKey "headers") }}
AGENT_TRACE_CONTENT: {{ .content }}
{{- end }}
{{- end }}
AGENT_LAUNCHER: {{ .Values.config.launcher }}
{{- with .Values.catalog }}
AGENT_CATALOG: {{ get (dict "kubernetes" "kubernetes" "configMap" "/catalog" "folder" .folder) .source | quote }}
{{- end }}
AGENT_DATABASE_URL: {{ include "orchestrator.fromSecret" (list .Values.database.existingSecret .Values.database.existingSecretKey "url") }}
AGENT_NATS_URL: {{ include "orchestrator.fromSecret" (list .Values.nats.existingSecret .Values.nats.existingSecretKey "url") | default (quote .Values.nats.url) }}
AGENT_NATS_CREDENTIALS_DIR: {{ if .Values.nats.credentialsSecrets }}/var/run/secrets/nats{{ end }}
{{- /* A Job is not given our credentials for NATS, so it could not report there. */}}
{{- $jobsLackNats := and (or .Values.nats.existingSecret .Values.nats.credentialsSecrets) (not (pick (merge (dict) (.Values.env | default dict) (.Values.secretEnv | default dict)) "AGENT_CALLBACK_NATS_URL")) }}
{{- if or $jobsLackNats (not (include "orchestrator.hasNats" .)) }}
AGENT_CALLBACK_URL: {{ include "orchestrator.serviceUrl" . }}
{{- else if and .Values.nats.url (include "orchestrator.runsApart" .) }}
AGENT_CALLBACK_NATS_URL: {{ regexReplaceAll "://[^/]*@" (include "orchestrator.qualified" (list . .Values.nats.url)) "://" | quote }}
{{- end }}
AGENT_MODEL: {{ .Values.model.name | quote }}
OPENAI_BASE_URL: {{ .Values.model.baseUrl | quote }}
{{- $provider := ternary "" (regexFind "^[a-z]+:" (lower .Values.model.name)) (not (empty .Values.model.baseUrl)) }}
{{- $keyNames := dict "anthropic:" "ANTHROPIC_API_KEY" "google:" "GOOGLE_API_KEY" "azure:" "AZURE_OPENAI_API_KEY" "bedrock:" "AWS_BEARER_TOKEN_BEDROCK" }}
{{ get $keyNames $provider | default "OPENAI_API_KEY" }}: {{ include "orchestrator.fromSecret" (list .Values.model.existingSecret .Values.model.existingSecretKey "apiKey") }}
{{- $keys := list .Values.keys.existingSecret .Values.keys.existingSecretKey "encryptionKey" }}
IDENTITY_LINK_ENCRYPTION_KEY: {{ include "orchestrator.fromSecret" $keys | default (include "orchestrator.fromSecret" (list (printf "%s-keys" $name) "encryptionKey")) }}
{{- with .Values.gateway }}
AGENT_GATEWAY_SUBJECTS: {{ join "," .subjects | quote }}
IDENTITY_LINK_GATEWAY_URL: {{ .linkUrl | quote }}
IDENTITY_LINK_GATEWAY_TOKEN: {{ include "orchestrator.fromSecret" (list .existingSecret .existingSecretKey "token") }}
{{- end }}
{{- /* Even with the workers off: after a roll back, the API finishes the turns that Temporal began. */}}
{{- $engine := index .Values "temporal-engine" }}
{{- with $engine.temporal }}
{{- if .address }}
TEMPORAL_ADDRESS: {{ .address | quote }}
TEMPORAL_NAMESPACE: {{ .namespace | quote }}
TASK_QUEUE: {{ $engine.taskQueue | quote }}
TEMPORAL_TLS: {{ if or .tls .existingSecret .clientCertificateSecret }}"true"{{ end }}
TEMPORAL_API_KEY: {{ include "orchestrator.fromSecret" (list .existingSecret .existingSecretKey "apiKey") }}
{{- $named := .clientCertificateKeys | default dict }}
{{- with .clientCertificateSecret }}
TEMPORAL_TLS_CLIENT_CERT_DATA: {{ include "orchestrator.fromSecret" (list . $named.cert "tls.crt") }}
TEMPORAL_TLS_CLIENT_KEY_DATA: {{ include "orchestrator.fromSecret" (list . $named.key "tls.key") }}
TEMPORAL_TLS_SERVER_CA_CERT_DATA: {secretKeyRef: {name: {{ quote . }}, key: {{ $named.ca | default "ca.crt" | quote }}, optional: true}}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "orchestrator.apiSettings" -}}
AGENT_HTTP_PORT: {{ include "orchestrator.port" . }}
AGENT_LAME_DUCK_SECONDS: {{ .Values.config.lameDuckSeconds }}
{{- if eq .Values.config.agentEngine "temporal" }}
AGENT_EMBEDDED_WORKER: "false"
{{- end }}
{{- $identities := list .Values.identity.existingSecret .Values.identity.existingSecretKey "identities" }}
{{- if include "orchestrator.generatesTokens" . }}
{{- $identities = list (printf "%s-tokens" (include "orchestrator.fullname" .)) "identities" }}
{{- end }}
AGENT_STATIC_IDENTITIES: {{ include "orchestrator.fromSecret" $identities }}
{{- with .Values.identity.oidc }}
{{- if .issuer }}
AGENT_OIDC_ISSUER: {{ .issuer | quote }}
AGENT_OIDC_AUDIENCE: {{ .audience | quote }}
AGENT_OIDC_JWKS_URI: {{ .jwksUri | quote }}
AGENT_OIDC_SUBJECT_CLAIM: {{ .subjectClaim | quote }}
AGENT_OIDC_ROLES_CLAIM: {{ .rolesClaim | quote }}
AGENT_OIDC_DEFAULT_ROLES: {{ .defaultRoles | quote }}
{{- end }}
{{- end }}
{{- end }}

{{/* What the controller has too. */}}
{{- define "orchestrator.commonSettings" -}}
AGENT_LOG_FORMAT: {{ .Values.config.logFormat }}
AGENT_LOG_LEVEL: {{ .Values.config.logLevel }}
AGENT_API_GROUP: {{ .Values.config.apiGroup | quote }}
AGENT_NAMESPACE: {{ include "orchestrator.runsNamespace" . | quote }}
AGENT_CA_FILE: {{ include "orchestrator.caFile" . }}
{{ include "orchestrator.protectionSettings" . }}
{{- end }}

{{- define "orchestrator.controllerSettings" -}}
{{ include "orchestrator.commonSettings" . }}
AGENT_CONTROLLER_HEALTH_PORT: {{ include "orchestrator.port" . }}
{{- $nats := .Values.nats.url }}
{{- if and $nats (include "orchestrator.runsApart" .) }}{{ $nats = include "orchestrator.qualified" (list . $nats) }}{{ end }}
{{- $nats = quote $nats }}
{{- if not (or (include "orchestrator.runsApart" .) (.Values.controller.env).AGENT_NATS_URL) }}
{{- $nats = include "orchestrator.fromSecret" (list .Values.nats.existingSecret .Values.nats.existingSecretKey "url") | default $nats }}
{{- end }}
{{- with .Values.controller }}
AGENT_NATS_URL: {{ include "orchestrator.fromSecret" (list .natsSecret .natsSecretKey "url") | default $nats }}
AGENT_POD_NATS_SECRETS: {{ join "," .natsCredentialsSecrets | quote }}
AGENT_IMAGE_PULL_POLICY: {{ .jobImagePullPolicy }}
{{- $pullSecrets := list }}
{{- range .jobImagePullSecrets }}{{ $pullSecrets = append $pullSecrets .name }}{{ end }}
AGENT_POD_IMAGE_PULL_SECRETS: {{ join "," $pullSecrets | quote }}
AGENT_POD_NODE_SELECTOR: {{ with .jobNodeSelector }}{{ toJson . | quote }}{{ end }}
AGENT_POD_TOLERATIONS: {{ with .jobTolerations }}{{ toJson . | quote }}{{ end }}
AGENT_POD_INIT_RESOURCES: {{ with .jobInitResources }}{{ toJson . | quote }}{{ end }}
{{- if .jobCaConfigMap }}
AGENT_POD_CA_CONFIG_MAP: {{ quote .jobCaConfigMap }}
AGENT_POD_CA_KEY: {{ .jobCaKey | default "ca.crt" | quote }}
{{- end }}
AGENT_POD_USER: {{ .jobUser | default (ternary "cluster" "" (not (empty $.Values.clusterAssignsUser))) | toJson }}
{{- end }}
{{- end }}

{{- define "orchestrator.caFile" -}}
{{- if include "orchestrator.hasPrivateCa" . }}/etc/private-ca/ca.crt{{ end -}}
{{- end }}

{{/* Takes (list secret key) or (list secret key default), and gives nothing if no Secret is named. */}}
{{- define "orchestrator.fromSecret" -}}
{{- if first . }}{{ dict "secretKeyRef" (dict "name" (first .) "key" (index . 1 | default (last .))) | toJson }}{{ end -}}
{{- end }}

{{/* A container's `env`, from {settings, env, secretEnv}. The last two have the last word. */}}
{{- define "orchestrator.env" -}}
{{- $all := dict -}}
{{- range $name, $value := .settings }}
{{- if kindIs "map" $value }}{{ $_ := set $all $name (dict "valueFrom" $value) }}
{{- else if not (has $value (list "" nil)) }}{{ $_ := set $all $name (dict "value" (include "orchestrator.text" $value)) }}
{{- end }}
{{- end }}
{{- range $name, $value := .env }}
{{- if not (kindIs "invalid" $value) }}{{ $_ := set $all $name (dict "value" (include "orchestrator.text" $value)) }}{{ end }}
{{- end }}
{{- range $name, $reference := .secretEnv }}
{{- if $reference }}{{ $_ := set $all $name (dict "valueFrom" (dict "secretKeyRef" $reference)) }}{{ end }}
{{- end -}}
env:
{{- range $name, $source := $all }}
  - name: {{ quote $name }}
    {{- toYaml $source | nindent 4 }}
{{- end }}
{{- end }}

{{/* JSON writes a large number without an exponent. A kubelet would expand $(NAME), and reads $$ as $. */}}
{{- define "orchestrator.text" -}}
{{- kindIs "string" . | ternary . (toRawJson .) | replace "$" "$$" -}}
{{- end }}
