{{/* Scales the workers on their task queue's backlog. Takes their part. */}}
{{- define "temporal-engine.keda" -}}
{{- $keda := .values.keda -}}
{{- $temporal := .values.temporal -}}
{{- $name := include "orchestrator.name" . -}}
{{- $settings := include "orchestrator.settings" .root | fromYaml -}}
{{- $credentials := list -}}
{{- range $parameter, $setting := dict "apiKey" "TEMPORAL_API_KEY" "cert" "TEMPORAL_TLS_CLIENT_CERT_DATA" "key" "TEMPORAL_TLS_CLIENT_KEY_DATA" "ca" "TEMPORAL_TLS_SERVER_CA_CERT_DATA" }}
{{- with get $settings $setting }}
{{- $credentials = append $credentials (set (pick .secretKeyRef "name" "key") "parameter" $parameter) }}
{{- end }}
{{- end -}}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "orchestrator.metadata" . | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ quote $name }}}
  minReplicaCount: {{ $keda.minReplicas | default 2 }}
  maxReplicaCount: {{ $keda.maxReplicas | default 10 }}
  advanced:
    horizontalPodAutoscalerConfig:
      # KEDA's own name for it can be too long.
      name: {{ include "orchestrator.fullname" .root }}-keda
      behavior:
        {{- with $keda.behavior }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        # Workers that only just keep up have no backlog either, so they go one at a time.
        scaleDown:
          stabilizationWindowSeconds: 600
          policies: [{type: Pods, value: 1, periodSeconds: 120}]
        {{- end }}
  triggers:
    # The workers are unversioned. That is KEDA's default, and from 2.21 it refuses the flags that say so.
    - type: temporal
      metadata:
        {{- /* KEDA connects from its own namespace. */}}
        {{- $endpoint := include "orchestrator.qualified" (list .root $temporal.address) }}
        endpoint: {{ quote $endpoint }}
        namespace: {{ quote $temporal.namespace }}
        taskQueue: {{ quote .values.taskQueue }}
        queueTypes: workflow,activity
        targetQueueSize: {{ $keda.targetQueueSize | default 5 | int | quote }}
        {{- $host := eq $endpoint $temporal.address | ternary "" (splitList ":" $temporal.address | first) }}
        {{- with and $credentials ((.root.Values.env).TEMPORAL_TLS_SERVER_NAME | default $host) }}
        tlsServerName: {{ quote . }}
        {{- end }}
      {{- if $credentials }}
      authenticationRef: {name: {{ quote $name }}}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  {{- include "orchestrator.metadata" . | nindent 2 }}
spec:
  secretTargetRef:
    {{- toYaml $credentials | nindent 4 }}
      {{- end }}
{{- end }}
