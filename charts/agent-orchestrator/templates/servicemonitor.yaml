{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- $metadata := include "orchestrator.metadata" (dict "root" . "component" "api") | fromYaml }}
  {{- merge $metadata (dict "labels" .Values.serviceMonitor.labels) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "orchestrator.releaseSelector" . | nindent 6 }}
  endpoints:
    - {port: http, path: /metrics, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}
