{{- $metadata := include "orchestrator.metadata" (dict "root" . "component" "monitoring") }}
{{- if and .Values.serviceMonitor.enabled .Values.serviceMonitor.alerts }}
{{- /* The Prometheus Operator names a job after its Service. */}}
{{- $ours := printf "namespace=%q, job=~\"%s(-worker)?\"" .Release.Namespace (include "orchestrator.fullname" .) }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- merge (fromYaml $metadata) (dict "labels" .Values.serviceMonitor.labels) | toYaml | nindent 2 }}
spec:
  groups:
    {{- (.Files.Get "monitoring/alerts.yaml" | replace "job=~\".*orchestrator.*\"" $ours | fromYaml).groups | toYaml | nindent 4 }}
    {{- if (.Values.backup).enabled }}
    {{- $cronJob := printf "{namespace=%q, cronjob=%q}" .Release.Namespace (include "orchestrator.backupName" .) }}
    # These two metrics are kube-state-metrics'.
    - name: agent-orchestrator-backup
      rules:
        - alert: OrchestratorBackupFailing
          expr: >-
            kube_cronjob_status_last_schedule_time{{ $cronJob }}
            unless kube_cronjob_status_last_successful_time{{ $cronJob }}
            >= kube_cronjob_status_last_schedule_time{{ $cronJob }}
          for: {{ .Values.backup.timeoutSeconds | default 3600 | int }}s
          labels: {severity: warning}
          annotations:
            summary: The last scheduled backup has not succeeded.
            description: Read the log of its Job. The earlier backups are kept.
    {{- end }}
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
