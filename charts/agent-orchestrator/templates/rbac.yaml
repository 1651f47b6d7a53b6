{{- /* docs/kubernetes.md says what each rule is for. */ -}}
{{- $api := dict "root" . "component" "api" -}}
{{- $controller := dict "root" . "component" "controller" -}}
{{- $group := quote .Values.config.apiGroup -}}

{{- /* Among the runs, the name has our namespace too, since a release in another may have our name. */ -}}
{{- define "orchestrator.roleMetadata" }}
{{- $metadata := include "orchestrator.metadata" . | fromYaml }}
{{- if include "orchestrator.runsApart" .root }}
{{- $_ := set $metadata "name" (printf "%s.%s" $metadata.name .root.Release.Namespace) }}
{{- end }}
{{- set $metadata "namespace" (include "orchestrator.runsNamespace" .root) | toYaml }}
{{- end }}

{{- define "orchestrator.binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "orchestrator.roleMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ (include "orchestrator.roleMetadata" . | fromYaml).name | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote .account }}, namespace: {{ quote .root.Release.Namespace }}}
{{- end }}

{{- if not .Values.serviceAccount.existingName }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "orchestrator.metadata" $api | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- if and .Values.rbac.create (include "orchestrator.usesCluster" .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "orchestrator.roleMetadata" $api | nindent 2 }}
rules:
  {{- if eq .Values.catalog.source "kubernetes" }}
  - apiGroups: [{{ $group }}]
    resources: [tools, skills, agents, integrationroutes, localtools, mcpservers, toolsets, models, schedules]
    verbs: [list, watch]
  {{- else }}
  - apiGroups: [{{ $group }}]
    resources: [tools, agents]
    verbs: [list]
  {{- end }}
  {{- if eq .Values.config.launcher "kubernetes" }}
  - apiGroups: [{{ $group }}]
    resources: [toolruns, agentruns]
    verbs: [create, get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, patch, delete]
  - apiGroups: [{{ $group }}]
    resources: [toolruns/finalizers, agentruns/finalizers]
    verbs: [update]
  {{- end }}
{{- include "orchestrator.binding" (set $api "account" (include "orchestrator.serviceAccount" .)) }}
{{- end }}

{{- if .Values.controller.enabled }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "orchestrator.metadata" $controller | nindent 2 }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "orchestrator.roleMetadata" $controller | nindent 2 }}
rules:
  - apiGroups: [{{ $group }}]
    resources: [tools, agents]
    verbs: [get]
  - apiGroups: [{{ $group }}]
    resources: [toolruns, agentruns]
    verbs: [get, list, watch]
  - apiGroups: [{{ $group }}]
    resources: [toolruns/status, agentruns/status]
    verbs: [patch]
  - apiGroups: [{{ $group }}]
    resources: [toolruns/finalizers, agentruns/finalizers]
    verbs: [update]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
{{- include "orchestrator.binding" (set $controller "account" (include "orchestrator.name" $controller)) }}
{{- end }}
{{- end }}
