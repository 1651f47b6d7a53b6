{{- $part := dict "root" . "component" "api" "values" .Values -}}
{{- $config := .Values.config -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "orchestrator.metadata" $part | nindent 2 }}
spec:
  {{- include "orchestrator.replicas" $part | nindent 2 }}
  strategy:
    {{- if .Values.database.existingSecret }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
    {{- else }}
    # SQLite's volume attaches to one node at a time.
    type: Recreate
    {{- end }}
  selector:
    matchLabels:
      {{- include "orchestrator.selector" $part | nindent 6 }}
  template:
    metadata:
      {{- include "orchestrator.podMetadata" $part | nindent 6 }}
    spec:
      {{- include "orchestrator.servicePod" $part | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $config.lameDuckSeconds $config.drainSeconds (include "orchestrator.exitSeconds" .) }}
      containers:
        - name: api
          {{- include "orchestrator.serviceContainer" (set $part "settings" (include "orchestrator.apiSettings" . | fromYaml)) | nindent 10 }}
          {{- if .Values.maintenance }}
          args: [sleep, infinity]
          {{- else }}
          args: [orchestrator, serve]
          {{- /* The store alone: turns are accepted while Temporal or NATS is down, and run afterwards. */}}
          {{- include "orchestrator.probes" "/readyz?only=store" | nindent 10 }}
          {{- end }}
        {{- include "orchestrator.moreContainers" (list $part "extraContainers") | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "orchestrator.metadata" $part | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "orchestrator.selector" $part | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
{{ include "orchestrator.availability" $part }}
