{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- /* This namespace's pods may call the API, since tool Jobs report there. */}}
{{- $callers := dict "api" (concat (list (dict "podSelector" dict)) .from .metricsFrom) }}
{{- if index $.Values "temporal-engine" "enabled" }}{{ $_ := set $callers "worker" .metricsFrom }}{{ end }}
{{- if $.Values.controller.enabled }}{{ $_ := set $callers "controller" list }}{{ end }}
{{- $egress := .egress }}
{{- range $component, $peers := $callers }}
{{- $part := dict "root" $ "component" $component }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "orchestrator.metadata" $part | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "orchestrator.selector" $part | nindent 6 }}
  policyTypes: [Ingress{{ if $egress }}, Egress{{ end }}]
  {{- /* A rule with no peers would admit everyone. */}}
  {{- with $peers }}
  ingress:
    - ports: [{port: http}]
      from:
        {{- toYaml . | nindent 8 }}
  {{- end }}
  {{- with $egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
