{{- /* Combinations that cannot work. They are reported together, and each names the value to set. */ -}}
{{- $engine := index .Values "temporal-engine" -}}
{{- $postgres := "Set database.existingSecret to a Secret that holds a postgresql:// URL." -}}
{{- $keda := $engine.keda | default dict -}}
{{- $given := merge (dict) (.Values.env | default dict) (.Values.secretEnv | default dict) -}}
{{- $faults := list -}}

{{- if and (eq .Values.config.agentEngine "temporal") (not $engine.enabled) }}
{{- $faults = append $faults "config.agentEngine=temporal needs workers. Set temporal-engine.enabled=true first; to roll back, set config.agentEngine=langgraph first." }}
{{- end }}
{{- if and $engine.enabled (not $engine.temporal.address) }}
{{- $faults = append $faults "The chart bundles no Temporal server. Set temporal-engine.temporal.address to the host:port of yours." }}
{{- end }}
{{- if and (eq .Values.config.agentEngine "temporal") $engine.enabled (not $engine.autoscaling.enabled) (not $keda.enabled) (eq (int $engine.replicaCount) 0) (gt (int .Values.replicaCount) 0) }}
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

{{- if $keda.enabled }}
{{- if $engine.autoscaling.enabled }}
{{- $faults = append $faults "Two autoscalers would fight over the workers. Set temporal-engine.keda.enabled or temporal-engine.autoscaling.enabled, not both." }}
{{- end }}
{{- if gt (int ($keda.minReplicas | default 2)) (int ($keda.maxReplicas | default 10)) }}
{{- $faults = append $faults "Set temporal-engine.keda.maxReplicas to at least minReplicas." }}
{{- end }}
{{- if and $engine.temporal.tls (not (or $engine.temporal.existingSecret $engine.temporal.clientCertificateSecret)) }}
{{- $faults = append $faults "KEDA uses TLS only with an API key or a client certificate. Set temporal-engine.temporal.existingSecret or clientCertificateSecret, or use temporal-engine.autoscaling." }}
{{- end }}
{{- range $name, $value := dict "TASK_QUEUE" "taskQueue" "TEMPORAL_NAMESPACE" "temporal.namespace" "TEMPORAL_API_KEY" "temporal.existingSecret" "TEMPORAL_TLS_CLIENT_CERT_PATH" "temporal.clientCertificateSecret" "TEMPORAL_TLS_CLIENT_CERT_DATA" "temporal.clientCertificateSecret" }}
{{- if get $given $name }}
{{- $faults = append $faults (printf "KEDA would not learn of %s in env or secretEnv. Set temporal-engine.%s instead." $name $value) }}
{{- end }}
{{- end }}
{{- end }}

{{- with .Values.backup }}
{{- if and .enabled (not .existingClaim) }}
{{- $faults = append $faults "Set backup.existingClaim to a PersistentVolumeClaim for the backups." }}
{{- else if and .enabled (not $.Values.database.existingSecret) (eq .existingClaim (include "orchestrator.dataClaim" $)) }}
{{- $faults = append $faults "The backups would be lost with the store. Set backup.existingClaim to another claim than SQLite's." }}
{{- end }}
{{- if and .existingSecret (not $.Values.database.existingSecret) }}
{{- $faults = append $faults "backup.existingSecret is for PostgreSQL, and the store is SQLite. Set database.existingSecret too, or neither." }}
{{- end }}
{{- if and .enabled (not $.Values.database.existingSecret) (.affinity).podAffinity }}
{{- $faults = append $faults "SQLite's backup must run on the API's node. Set backup.affinity without a podAffinity." }}
{{- end }}
{{- end }}

{{- with .Values.gateway }}
{{- if and .linkUrl (not (or .existingSecret (get $given "IDENTITY_LINK_GATEWAY_TOKEN") $.Values.envFrom)) }}
{{- $faults = append $faults "Set gateway.existingSecret to a Secret that holds the token for gateway.linkUrl." }}
{{- else if and .existingSecret (not .linkUrl) }}
{{- $faults = append $faults "Set gateway.linkUrl, without which gateway.existingSecret has no effect." }}
{{- end }}
{{- end }}
{{- if and (.Values.privateCa).configMap (.Values.privateCa).secret }}
{{- $faults = append $faults "Set privateCa.configMap or privateCa.secret, not both." }}
{{- end }}
{{- if and (.Values.runs).sharedSecrets (include "orchestrator.runsApart" .) }}
{{- $faults = append $faults "A run cannot use a Secret of another namespace. Set runs.sharedSecrets=null, and copy those Secrets to runs.namespace." }}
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
{{- with .Values.controller }}
{{- if and .enabled (include "orchestrator.runsApart" $) $.Values.nats.existingSecret (not (or .natsSecret (.env).AGENT_NATS_URL)) }}
{{- $faults = append $faults (printf "With runs.namespace, pod agents are not given the service's login to NATS. Set controller.natsSecret to a Secret with a URL of their own, or controller.env.AGENT_NATS_URL to one with no password. To let every agent read the service's password, set controller.natsSecret=%s and controller.natsSecretKey=%s." $.Values.nats.existingSecret ($.Values.nats.existingSecretKey | default "url")) }}
{{- end }}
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
  "AGENT_NAMESPACE" "runs.namespace"
  "AGENT_PROTECTED_SECRETS" "runs.protectedSecrets or runs.sharedSecrets"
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
{{- range $name, $_ := get $.Values $where | default dict }}
{{- with get $owned $name }}
{{- $faults = append $faults (printf "%s.%s is the chart's to set. Set %s instead." $where $name .) }}
{{- end }}
{{- end }}
{{- end }}

{{- $owned = pick $owned "AGENT_API_GROUP" "AGENT_NAMESPACE" "AGENT_PROTECTED_SECRETS" }}
{{- range $name, $_ := .Values.controller.env }}
{{- with get $owned $name }}
{{- $faults = append $faults (printf "controller.env.%s is the chart's to set. Set %s instead." $name .) }}
{{- end }}
{{- end }}

{{- if $faults }}{{ fail (printf "\n\n%s" (join "\n" $faults)) }}{{ end }}
