{{- if index .Values "temporal-engine" "enabled" }}
{{- include "temporal-engine.workers" . }}
{{- end }}
