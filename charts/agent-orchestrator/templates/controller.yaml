{{- if .Values.controller.enabled }}
{{- $part := dict "root" . "component" "controller" "values" .Values.controller -}}
{{- $shared := pick (.Values.env | default dict) "AGENT_NATS_SUBJECT_PREFIX" "AGENT_ANNOTATION_DOMAIN" "AGENT_CLUSTER_TIMEOUT_SECONDS" "AGENT_CLUSTER_WATCH_SECONDS" "AGENT_POD_ERROR_SECONDS" "AGENT_POD_CAPACITY_SECONDS" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "orchestrator.metadata" $part | nindent 2 }}
spec:
  replicas: 1
  # Two releases of the controller, side by side, can disagree about a run.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
  selector:
    matchLabels:
      {{- include "orchestrator.selector" $part | nindent 6 }}
  template:
    metadata:
      {{- include "orchestrator.podMetadata" $part | nindent 6 }}
    spec:
      {{- include "orchestrator.pod" $part | nindent 6 }}
      serviceAccountName: {{ include "orchestrator.name" $part | quote }}
      volumes:
        {{- include "orchestrator.volumes" $part | nindent 8 }}
      containers:
        - name: controller
          args: [orchestrator, controller]
          {{- include "orchestrator.image" . | nindent 10 }}
          {{- include "orchestrator.container" $part | nindent 10 }}
          {{- include "orchestrator.env" (dict "settings" (include "orchestrator.controllerSettings" . | fromYaml) "env" (mergeOverwrite $shared (.Values.controller.env | default dict))) | nindent 10 }}
          volumeMounts:
            {{- include "orchestrator.volumeMounts" $part | nindent 12 }}
          ports:
            - {name: http, containerPort: {{ include "orchestrator.port" . }}}
          {{- $ask := .Files.Get "files/probe.py" | toJson }}
          readinessProbe:
            exec: {command: [python, -c, {{ $ask }}, /readyz]}
            periodSeconds: 10
            timeoutSeconds: 10
          livenessProbe:
            exec: {command: [python, -c, {{ $ask }}, /healthz]}
            periodSeconds: 60
            timeoutSeconds: 10
        {{- include "orchestrator.moreContainers" (list $part "extraContainers") | nindent 8 }}
{{- end }}
