# docs/operations.md is the guide. No value holds a credential: each `existingSecret` names a Secret of yours.

image:
  # Build it from the Dockerfile, and push it where your cluster can pull.
  repository: agent-orchestrator
  # By default, the chart's appVersion.
  tag: ""
  # sha256:..., in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
fullnameOverride: ""

config:
  # langgraph or temporal. Changing it is step two; step one is temporal-engine.enabled.
  agentEngine: langgraph
  # Where tools and agents with an image run: kubernetes, or process to launch none.
  launcher: kubernetes
  # The group of the custom resources. The chart's CRDs are for this one.
  apiGroup: core.controller-agent.dev
  # The URL in links. By default the Ingress's, or else the Service's.
  publicUrl: ""
  # After SIGTERM, new requests are served for this long, while the Service stops sending them.
  lameDuckSeconds: 5
  # Then requests and steps get this long to finish. The grace period follows from the two.
  drainSeconds: 25
  # json or text.
  logFormat: json
  # debug, info, warning or error.
  logLevel: info

model:
  # A Model of the catalog, one such as anthropic:NAME, or a name at baseUrl. By default, a small one at OpenAI.
  name: ""
  baseUrl: ""
  # Key: apiKey. It is for baseUrl or, without that, for the provider in the name.
  existingSecret: ""

# With none of these set, the chart generates three tokens to try the service with.
identity:
  # Key: identities, which holds JSON such as {"<token>": {"subject": "ana", "roles": ["customer"]}}.
  existingSecret: ""
  oidc:
    issuer: ""
    audience: ""
    jwksUri: ""
    # With Entra ID, use oid. Changing it makes every user a new subject.
    subjectClaim: ""
    rolesClaim: ""
    # The roles of a user whose token names none, with commas between them.
    defaultRoles: ""

keys:
  # Key: encryptionKey, 32 bytes in hex or base64. By default the chart generates it once, and never deletes it.
  # Set this if you render without a cluster, as Argo CD does.
  existingSecret: ""

database:
  # Key: url, a postgresql:// URL. By default, SQLite on the volume below.
  existingSecret: ""

# For SQLite. The claim outlives the release.
persistence:
  size: 5Gi
  storageClass: ""
  existingClaim: ""

# For pod agents, and for streaming tokens from one pod to a listener on another. Set one of the two.
nats:
  url: ""
  # Key: url, for a URL that holds a password.
  existingSecret: ""
  # Secrets that are mounted as one folder. Keys: one *.creds or *.nk; ca.crt; tls.crt and tls.key.
  credentialsSecrets: []

catalog:
  # kubernetes: this namespace's Tools, Skills, Agents, Models and the other kinds in crds/.
  # configMap, folder: the files of the ConfigMap, or of the folder in your image, that is named below.
  # example: the bundled support desk.
  source: kubernetes
  configMap: ""
  folder: ""

# Any other setting, for the API and the workers. Example: {AGENT_MAX_STEPS: 24}
env: {}
# The same, from Secrets. Example: {AGENT_NOTIFY_SECRET: {name: notifications, key: secret}}
secretEnv: {}

# More than one needs PostgreSQL.
replicaCount: 1
resources:
  requests: {cpu: 250m, memory: 384Mi}
  limits: {memory: 1Gi}
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  targetCPUUtilizationPercentage: 70
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# The API's pod sleeps instead of serving, so that `orchestrator db` can have the SQLite file to itself.
maintenance: false

temporal-engine:
  # Step one: deploys workers, and changes no turn.
  enabled: false
  temporal:
    # host:port of your Temporal. Leave it set after a roll back, until `orchestrator doctor` says that it can go.
    address: ""
    namespace: default
    tls: false
    # Key: apiKey. Implies TLS.
    existingSecret: ""
    # Keys: tls.crt and tls.key, for mutual TLS, and ca.crt if the server's authority is private.
    clientCertificateSecret: ""
  taskQueue: agent-orchestrator
  replicaCount: 2
  resources:
    requests: {cpu: 250m, memory: 384Mi}
    limits: {memory: 1Gi}
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 10
    targetCPUUtilizationPercentage: 70
  podDisruptionBudget:
    enabled: true
    maxUnavailable: 1

controller:
  # Turns ToolRuns and AgentRuns into Jobs. Leave it off if the cluster has a controller for config.apiGroup.
  enabled: false
  # Key: url. The broker as pod agents reach it, if that differs from `nats`. It is written into each Job.
  natsSecret: ""
  # Like nats.credentialsSecrets, for pod agents. Give them a NATS user of their own.
  natsCredentialsSecrets: []
  jobImagePullPolicy: IfNotPresent
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 256Mi}

service:
  type: ClusterIP
  port: 8081
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: false
  # Peers that may call the API, besides this namespace's pods: your ingress controller and your clients.
  from: []
  # Peers that may reach the API and the workers for metrics.
  metricsFrom: []
  # Egress rules. If there are any, everything else but DNS is refused.
  egress: []

serviceMonitor:
  enabled: false
  interval: 30s
  # Also installs monitoring/alerts.yaml, as a PrometheusRule.
  alerts: true
  labels: {}

# monitoring/dashboard.json, in a ConfigMap with the label that Grafana's sidecar looks for.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

tracing:
  # An OTLP/HTTP receiver, such as http://collector:4318. By default nothing is traced.
  endpoint: ""
  # Key: headers, which holds name=value,name=value.
  existingSecret: ""
  # Puts prompts, replies, and tools' arguments and results in spans.
  content: false

rbac:
  create: true
serviceAccount:
  # For the API and the workers. If set, the chart makes none for them.
  existingName: ""
  annotations: {}

# For the API and the workers.
extraVolumes: []
extraVolumeMounts: []

# For every pod.
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
