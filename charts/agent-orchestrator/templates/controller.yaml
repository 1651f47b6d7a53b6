{{- if .Values.controller.enabled }}
{{- $part := dict "root" . "component" "controller" "values" .Values.controller -}}
{{- $shared := pick .Values.env "AGENT_NATS_SUBJECT_PREFIX" "AGENT_ANNOTATION_DOMAIN" "AGENT_CLUSTER_TIMEOUT_SECONDS" "AGENT_CLUSTER_WATCH_SECONDS" "AGENT_POD_ERROR_SECONDS" "AGENT_POD_CAPACITY_SECONDS" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "orchestrator.metadata" $part | nindent 2 }}
spec:
  replicas: 1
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
        - {name: tmp, emptyDir: {}}
      containers:
        - name: controller
          args: [orchestrator, controller]
          {{- include "orchestrator.container" $part | nindent 10 }}
          {{- include "orchestrator.env" (dict "settings" (include "orchestrator.controllerSettings" . | fromYaml) "env" $shared) | nindent 10 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
{{- end }}
