{{/* Each takes a part, as _names.tpl describes, unless it says otherwise. */}}

{{- define "orchestrator.podMetadata" -}}
labels:
  {{- merge (include "orchestrator.selector" . | fromYaml) .root.Values.podLabels | toYaml | nindent 2 }}
{{- with .root.Values.podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "orchestrator.pod" -}}
# A Service named agent-http would otherwise set AGENT_HTTP_PORT.
enableServiceLinks: false
securityContext:
  {{- toYaml .root.Values.podSecurityContext | nindent 2 }}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $.root.Values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "orchestrator.container" -}}
{{- with .root.Values.image -}}
{{- $version := .digest | empty | ternary (printf ":%s" (.tag | default $.root.Chart.AppVersion)) (printf "@%s" .digest) -}}
image: {{ print .repository $version | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
securityContext:
  {{- toYaml .root.Values.securityContext | nindent 2 }}
resources:
  {{- toYaml .values.resources | nindent 2 }}
{{- end }}

{{/* What the pods of the API and the workers share. */}}
{{- define "orchestrator.servicePod" -}}
{{- $values := .root.Values -}}
{{ include "orchestrator.pod" . }}
serviceAccountName: {{ include "orchestrator.serviceAccount" .root | quote }}
automountServiceAccountToken: {{ include "orchestrator.usesCluster" .root | default "false" }}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "orchestrator.selector" . | nindent 8 }}
volumes:
  - {name: tmp, emptyDir: {}}
  {{- if $values.database.existingSecret }}
  - {name: scratch, emptyDir: {}}
  {{- else }}
  - name: data
    persistentVolumeClaim:
      claimName: {{ $values.persistence.existingClaim | default (printf "%s-data" (include "orchestrator.fullname" .root)) | quote }}
  {{- end }}
  {{- if eq $values.catalog.source "configMap" }}
  - name: catalog
    configMap: {name: {{ quote $values.catalog.configMap }}}
  {{- end }}
  {{- with $values.nats.credentialsSecrets }}
  - name: nats-credentials
    projected:
      sources:
        {{- range . }}
        - secret: {name: {{ quote . }}}
        {{- end }}
  {{- end }}
  {{- with $values.extraVolumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* What their containers share. The part also has `settings`, those that are its own. */}}
{{- define "orchestrator.serviceContainer" -}}
{{- $values := .root.Values -}}
{{- $settings := merge (dict) .settings (include "orchestrator.settings" .root | fromYaml) -}}
{{ include "orchestrator.container" . }}
{{ include "orchestrator.env" (dict "settings" $settings "env" $values.env "secretEnv" $values.secretEnv) }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  - {name: {{ if $values.database.existingSecret }}scratch{{ else }}data{{ end }}, mountPath: /data}
  {{- if eq $values.catalog.source "configMap" }}
  - {name: catalog, mountPath: /catalog, readOnly: true}
  {{- end }}
  {{- if $values.nats.credentialsSecrets }}
  - {name: nats-credentials, mountPath: /var/run/secrets/nats, readOnly: true}
  {{- end }}
  {{- with $values.extraVolumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* Takes the checks that readiness asks for. */}}
{{- define "orchestrator.probes" -}}
ports:
  - {name: http, containerPort: {{ include "orchestrator.port" . }}}
# Ten minutes, since a pod migrates the store, or waits for the one that does, before it listens.
startupProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 300
readinessProbe:
  httpGet: {path: "/readyz?only={{ . }}", port: http}
  periodSeconds: 5
  timeoutSeconds: 4
  failureThreshold: 3
# Asks for no dependency: a restart mends none of them.
livenessProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
{{- end }}

{{/* What a process needs after its drain, to report to Temporal and close its connections. */}}
{{- define "orchestrator.exitSeconds" }}15{{ end }}

{{- define "orchestrator.replicas" -}}
{{- if not .values.autoscaling.enabled }}replicas: {{ .values.replicaCount }}{{ end -}}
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
  maxUnavailable: {{ .values.podDisruptionBudget.maxUnavailable }}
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
