{{- $metadata := include "orchestrator.metadata" (dict "root" . "component" "monitoring") }}
{{- if and .Values.serviceMonitor.enabled .Values.serviceMonitor.alerts }}
{{- /* The Prometheus Operator names a job after its Service. */}}
{{- $ours := printf "namespace=%q, job=~\"%s(-worker)?\"" .Release.Namespace (include "orchestrator.fullname" .) }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- merge (fromYaml $metadata) (dict "labels" .Values.serviceMonitor.labels) | toYaml | nindent 2 }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | replace "job=~\".*orchestrator.*\"" $ours | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- merge (fromYaml $metadata) (dict "labels" .Values.dashboard.labels) | toYaml | nindent 2 }}
data:
  agent-orchestrator.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
