{{/* The workers. Takes the parent chart's context. */}}
{{- define "temporal-engine.workers" -}}
{{- $workers := index .Values "temporal-engine" -}}
{{- $part := dict "root" . "component" "worker" "values" $workers -}}
{{- $settings := dict "AGENT_WORKER_HTTP_PORT" (include "orchestrator.port" .) -}}
{{- if ($workers.keda).enabled }}
{{- $_ := set $settings "AGENT_WORKER_CONCURRENCY" ($workers.keda.stepsPerWorker | default 200) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "orchestrator.metadata" $part | nindent 2 }}
spec:
  {{- include "orchestrator.replicas" $part | nindent 2 }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels:
      {{- include "orchestrator.selector" $part | nindent 6 }}
  template:
    metadata:
      {{- include "orchestrator.podMetadata" $part | nindent 6 }}
    spec:
      {{- include "orchestrator.servicePod" $part | nindent 6 }}
      terminationGracePeriodSeconds: {{ add .Values.config.drainSeconds (include "orchestrator.exitSeconds" .) }}
      containers:
        - name: worker
          args: [orchestrator, worker]
          {{- include "orchestrator.serviceContainer" (set $part "settings" $settings) | nindent 10 }}
          {{- /* Asks for Temporal too, so that `helm upgrade --wait` proves the address before the flip. */}}
          {{- include "orchestrator.probes" "/readyz?only=store,temporal" | nindent 10 }}
        {{- include "orchestrator.moreContainers" (list $part "extraContainers") | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "orchestrator.metadata" $part | nindent 2 }}
spec:
  # Nothing calls a worker. This is for finding its metrics.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "orchestrator.selector" $part | nindent 4 }}
  ports:
    - {name: http, port: {{ include "orchestrator.port" . }}, targetPort: http}
{{ include "orchestrator.availability" $part }}
{{- if ($workers.keda).enabled }}
{{ include "temporal-engine.keda" $part }}
{{- end }}
{{- end }}
