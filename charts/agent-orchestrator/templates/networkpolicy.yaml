{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- /* The pods of this namespace and of the runs' may call the API, since tool Jobs report there. */}}
{{- $near := list (dict "podSelector" dict) }}
{{- if include "orchestrator.runsApart" $ }}
{{- $named := dict "kubernetes.io/metadata.name" $.Values.runs.namespace }}
{{- $near = append $near (dict "namespaceSelector" (dict "matchLabels" $named)) }}
{{- end }}
{{- $callers := dict "api" (concat $near .from .metricsFrom) }}
{{- if index $.Values "temporal-engine" "enabled" }}{{ $_ := set $callers "worker" .metricsFrom }}{{ end }}
{{- if $.Values.controller.enabled }}{{ $_ := set $callers "controller" list }}{{ end }}
{{- if ($.Values.backup).enabled }}{{ $_ := set $callers "backup" list }}{{ end }}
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
