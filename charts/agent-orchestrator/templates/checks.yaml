{{- /* Combinations that cannot work. They are reported together, and each names the value to set. */ -}}
{{- $engine := index .Values "temporal-engine" -}}
{{- $postgres := "Set database.existingSecret to a Secret whose key `url` is a postgresql:// URL." -}}
{{- $faults := list -}}

{{- if and (eq .Values.config.agentEngine "temporal") (not $engine.enabled) }}
{{- $faults = append $faults "config.agentEngine=temporal needs workers. Set temporal-engine.enabled=true first; to roll back, set config.agentEngine=langgraph first." }}
{{- end }}
{{- if and $engine.enabled (not $engine.temporal.address) }}
{{- $faults = append $faults "The chart bundles no Temporal server. Set temporal-engine.temporal.address to the host:port of yours." }}
{{- end }}
{{- if and (eq .Values.config.agentEngine "temporal") $engine.enabled (not $engine.autoscaling.enabled) (eq (int $engine.replicaCount) 0) (gt (int .Values.replicaCount) 0) }}
{{- $faults = append $faults "No worker would run the accepted turns. Set temporal-engine.replicaCount to 1 or more." }}
{{- end }}

{{- if .Values.database.existingSecret }}
{{- if .Values.maintenance }}
{{- $faults = append $faults "maintenance is for SQLite, and would stop a service on PostgreSQL. Set maintenance=false." }}
{{- end }}
{{- else }}
{{- if $engine.enabled }}
{{- $faults = append $faults (print "Workers (temporal-engine.enabled) cannot share SQLite. " $postgres) }}
{{- end }}
{{- if gt (int .Values.replicaCount) 1 }}
{{- $faults = append $faults (print "Several replicas (replicaCount) cannot share SQLite. " $postgres) }}
{{- end }}
{{- if .Values.autoscaling.enabled }}
{{- $faults = append $faults (print "Several replicas (autoscaling.enabled) cannot share SQLite. " $postgres) }}
{{- end }}
{{- end }}

{{- range $prefix, $part := dict "" .Values "temporal-engine." $engine }}
{{- if $part.autoscaling.enabled }}
{{- if gt (int $part.autoscaling.minReplicas) (int $part.autoscaling.maxReplicas) }}
{{- $faults = append $faults (printf "Set %sautoscaling.maxReplicas to at least minReplicas." $prefix) }}
{{- end }}
{{- if not (dig "requests" "cpu" "" ($part.resources | default dict)) }}
{{- $faults = append $faults (printf "Autoscaling measures CPU against the request. Set %sresources.requests.cpu." $prefix) }}
{{- end }}
{{- end }}
{{- end }}

{{- with .Values.catalog }}
{{- range $source := list "configMap" "folder" }}
{{- $named := get $.Values.catalog $source }}
{{- if and (eq $.Values.catalog.source $source) (not $named) }}
{{- $faults = append $faults (printf "catalog.source is %s. Set catalog.%s to the one that holds the manifests." $source $source) }}
{{- else if and $named (ne $.Values.catalog.source $source) }}
{{- $faults = append $faults (printf "catalog.%s would not be read. Set catalog.source=%s." $source $source) }}
{{- end }}
{{- end }}
{{- end }}
{{- if and .Values.nats.url .Values.nats.existingSecret }}
{{- $faults = append $faults "Set nats.url or nats.existingSecret, not both." }}
{{- end }}
{{- if and .Values.nats.credentialsSecrets (not (include "orchestrator.hasNats" .)) }}
{{- $faults = append $faults "Set nats.url, without which nats.credentialsSecrets has no effect." }}
{{- end }}
{{- if and .Values.ingress.enabled (not .Values.ingress.host) }}
{{- $faults = append $faults "Set ingress.host to the name by which users reach the service." }}
{{- end }}
{{- if and (not .Values.tracing.endpoint) (or .Values.tracing.existingSecret .Values.tracing.content) }}
{{- $faults = append $faults "Set tracing.endpoint, without which the rest of tracing has no effect." }}
{{- end }}
{{- with .Values.identity.oidc }}
{{- if and .issuer (not .audience) }}
{{- $faults = append $faults "Set identity.oidc.audience, or any of the issuer's tokens would do." }}
{{- else if and (not .issuer) (or .audience .jwksUri .subjectClaim .rolesClaim .defaultRoles) }}
{{- $faults = append $faults "Set identity.oidc.issuer, without which the rest of identity.oidc has no effect." }}
{{- end }}
{{- end }}

{{- /* Settings on which the chart's volumes, ports, Roles, grace periods and these checks depend. */}}
{{- $owned := dict
  "AGENT_ENGINE" "config.agentEngine"
  "AGENT_LAUNCHER" "config.launcher"
  "AGENT_API_GROUP" "config.apiGroup"
  "AGENT_NAMESPACE" "the release's namespace"
  "AGENT_DRAIN_SECONDS" "config.drainSeconds"
  "AGENT_LAME_DUCK_SECONDS" "config.lameDuckSeconds"
  "AGENT_CATALOG" "catalog.source"
  "AGENT_DATABASE_URL" "database.existingSecret"
  "AGENT_DATA_DIR" "persistence.existingClaim"
  "AGENT_NATS_URL" "nats.url or nats.existingSecret"
  "AGENT_HTTP_PORT" "service.port"
  "AGENT_WORKER_HTTP_PORT" "service.port"
  "IDENTITY_LINK_ENCRYPTION_KEY" "keys.existingSecret"
  "TEMPORAL_ADDRESS" "temporal-engine.temporal.address"
}}
{{- range $where := list "env" "secretEnv" }}
{{- range $name, $_ := get $.Values $where }}
{{- with get $owned $name }}
{{- $faults = append $faults (printf "%s.%s is the chart's to set. Set %s instead." $where $name .) }}
{{- end }}
{{- end }}
{{- end }}

{{- if $faults }}{{ fail (printf "\n\n%s" (join "\n" $faults)) }}{{ end }}
