{{/* Each takes a part, as _names.tpl describes. */}}

{{- define "orchestrator.replicas" -}}
{{- if not (or .values.autoscaling.enabled (.values.keda).enabled) }}replicas: {{ .values.replicaCount }}{{ end -}}
{{- end }}

{{/* The part's disruption budget and autoscaler. */}}
{{- define "orchestrator.availability" -}}
{{- if .values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "orchestrator.metadata" . | nindent 2 }}
spec:
  {{- with .values.podDisruptionBudget }}
  {{- if has .minAvailable (list "" nil) }}
  maxUnavailable: {{ .maxUnavailable }}
  {{- else }}
  minAvailable: {{ .minAvailable }}
  {{- end }}
  {{- end }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "orchestrator.selector" . | nindent 6 }}
{{- end }}
{{- if .values.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "orchestrator.metadata" . | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "orchestrator.name" . | quote }}}
  {{- with .values.autoscaling }}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .targetCPUUtilizationPercentage }}}
  {{- end }}
{{- end }}
{{- end }}
