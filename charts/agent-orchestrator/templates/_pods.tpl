{{/* Each takes a part, as _names.tpl describes, unless it says otherwise. */}}

{{- define "orchestrator.podMetadata" -}}
labels:
  {{- merge (include "orchestrator.selector" . | fromYaml) .root.Values.podLabels | toYaml | nindent 2 }}
{{- with .root.Values.podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* The values that a component can have of its own, as YAML: its own if it has them, or else the release's. */}}
{{- define "orchestrator.podValues" -}}
{{- $values := .root.Values -}}
{{- $found := pick $values "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" -}}
{{- if has .component (list "api" "worker") }}
{{- $found = merge $found (pick $values "envFrom" "extraVolumes" "extraVolumeMounts" "initContainers" "extraContainers") }}
{{- end }}
{{- range $field, $value := ternary $values.api .values (eq .component "api") }}
{{- if not (kindIs "invalid" $value) }}{{ $_ := set $found $field $value }}{{ end }}
{{- end }}
{{- toYaml $found }}
{{- end }}

{{- define "orchestrator.pod" -}}
{{- $own := include "orchestrator.podValues" . | fromYaml -}}
{{- $security := .root.Values.podSecurityContext | default dict -}}
# A Service named agent-http would otherwise set AGENT_HTTP_PORT.
enableServiceLinks: false
securityContext:
  {{- .root.Values.clusterAssignsUser | empty | ternary $security (omit $security "runAsUser" "runAsGroup" "fsGroup") | toYaml | nindent 2 }}
{{- with .root.Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $own $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- $spread := $own.topologySpreadConstraints }}
{{- if and (not $spread) (has .component (list "api" "worker")) }}
{{- $spread = list (dict "maxSkew" 1 "topologyKey" "kubernetes.io/hostname" "whenUnsatisfiable" "ScheduleAnyway") }}
{{- end }}
{{- with $spread }}
topologySpreadConstraints:
  {{- range . }}
  {{- $_ := set . "labelSelector" (.labelSelector | default (dict "matchLabels" (include "orchestrator.selector" $ | fromYaml))) }}
  {{- list . | toYaml | nindent 2 }}
  {{- end }}
{{- end }}
{{- with include "orchestrator.moreContainers" (list . "initContainers") }}
initContainers:
  {{- . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Takes (list part field), and gives the user's containers as items of a list. */}}
{{- define "orchestrator.moreContainers" -}}
{{- $part := first . -}}
{{- with get (include "orchestrator.podValues" $part | fromYaml) (last .) }}
{{- range . }}{{ $_ := set . "securityContext" (dig "securityContext" $part.root.Values.securityContext .) }}{{ end }}
{{- toYaml . }}
{{- end }}
{{- end }}

{{/* Takes the chart's context. */}}
{{- define "orchestrator.image" -}}
{{- with .Values.image -}}
{{- $version := .digest | empty | ternary (printf ":%s" (.tag | default $.Chart.AppVersion)) (printf "@%s" .digest) -}}
image: {{ print .repository $version | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- end }}

{{- define "orchestrator.container" -}}
securityContext:
  {{- toYaml .root.Values.securityContext | nindent 2 }}
resources:
  {{- toYaml .values.resources | nindent 2 }}
{{- with (include "orchestrator.podValues" . | fromYaml).envFrom }}
envFrom:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* The volumes that every pod has, and then their mounts, as items of a list. */}}
{{- define "orchestrator.volumes" -}}
- {name: tmp, emptyDir: {}}
{{- if include "orchestrator.hasPrivateCa" .root }}
{{- with .root.Values.privateCa }}
- name: private-ca
  {{- if .configMap }}
  configMap:
    name: {{ quote .configMap }}
  {{- else }}
  secret:
    secretName: {{ quote .secret }}
  {{- end }}
    items: [{key: {{ .key | default "ca.crt" | quote }}, path: ca.crt}]
{{- end }}
{{- end }}
{{- with (include "orchestrator.podValues" . | fromYaml).extraVolumes }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "orchestrator.volumeMounts" -}}
- {name: tmp, mountPath: /tmp}
{{- with include "orchestrator.caFile" .root }}
- {name: private-ca, mountPath: {{ dir . }}, readOnly: true}
{{- end }}
{{- with (include "orchestrator.podValues" . | fromYaml).extraVolumeMounts }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* What the pods of the API and the workers share. */}}
{{- define "orchestrator.servicePod" -}}
{{- $values := .root.Values -}}
{{ include "orchestrator.pod" . }}
serviceAccountName: {{ include "orchestrator.serviceAccount" .root | quote }}
automountServiceAccountToken: {{ include "orchestrator.usesCluster" .root | default "false" }}
volumes:
  {{- if $values.database.existingSecret }}
  - {name: scratch, emptyDir: {}}
  {{- else }}
  - name: data
    persistentVolumeClaim:
      claimName: {{ include "orchestrator.dataClaim" .root | quote }}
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
  {{- include "orchestrator.volumes" . | nindent 2 }}
{{- end }}

{{/* What their containers share. The part also has `settings`, those that are its own. */}}
{{- define "orchestrator.serviceContainer" -}}
{{- $values := .root.Values -}}
{{- $settings := merge (dict) .settings (include "orchestrator.settings" .root | fromYaml) -}}
{{ include "orchestrator.image" .root }}
{{ include "orchestrator.container" . }}
{{ include "orchestrator.env" (dict "settings" $settings "env" $values.env "secretEnv" $values.secretEnv) }}
volumeMounts:
  - {name: {{ if $values.database.existingSecret }}scratch{{ else }}data{{ end }}, mountPath: /data}
  {{- if eq $values.catalog.source "configMap" }}
  - {name: catalog, mountPath: /catalog, readOnly: true}
  {{- end }}
  {{- if $values.nats.credentialsSecrets }}
  - {name: nats-credentials, mountPath: /var/run/secrets/nats, readOnly: true}
  {{- end }}
  {{- include "orchestrator.volumeMounts" . | nindent 2 }}
{{- end }}

{{/* Takes the path that readiness asks for. */}}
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
  httpGet: {path: {{ quote . }}, port: http}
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
