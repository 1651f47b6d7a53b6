# docs/chart.md is the guide. No value holds a credential: each `existingSecret` names a Secret of yours, and
# `existingSecretKey` the key in it.

image:
  # Build it with `make image`, and push it where your cluster can pull.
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
  # The API key for baseUrl or, without that, for the provider in the name.
  existingSecret: ""
  existingSecretKey: apiKey

# With none of these set, the chart generates tokens to try the service with.
identity:
  # JSON such as {"<token>": {"subject": "ana", "roles": ["customer"]}}.
  existingSecret: ""
  existingSecretKey: identities
  oidc:
    issuer: ""
    audience: ""
    jwksUri: ""
    # With Entra ID, use oid. Changing it makes every user a new subject.
    subjectClaim: ""
    rolesClaim: ""
    # The roles of a user whose token names none, with commas between them.
    defaultRoles: ""

# The webhook gateway.
gateway:
  # The subjects that may send events, although they lack the role `gateway`.
  subjects: []
  # Set these to use the accounts that people have linked at the gateway. The Secret holds its bearer token.
  linkUrl: ""
  existingSecret: ""
  existingSecretKey: token

keys:
  # The encryption key, 32 bytes in hex or base64. By default the chart generates it once, and never deletes it.
  # Set this if you render without a cluster, as Argo CD does.
  existingSecret: ""
  existingSecretKey: encryptionKey

database:
  # A postgresql:// URL. By default, SQLite on the volume below.
  existingSecret: ""
  existingSecretKey: url

# For SQLite. The claim outlives the release.
persistence:
  size: 5Gi
  storageClass: ""
  existingClaim: ""

# For pod agents, and for streaming tokens from one pod to a listener on another. Set one of the two.
nats:
  url: ""
  # For a URL that holds a password.
  existingSecret: ""
  existingSecretKey: url
  # Secrets that are mounted as one folder. Keys: one *.creds or *.nk; ca.crt; tls.crt and tls.key.
  credentialsSecrets: []

# Certificates, in PEM, that the release's pods trust besides the public authorities. Set one of the two.
privateCa:
  configMap: ""
  secret: ""
  key: ca.crt

runs:
  # An existing namespace for the catalog, the runs and their Jobs. By default, the release's.
  namespace: ""
  # In the release's namespace, no run is given a Secret that the release uses. These are the exceptions.
  sharedSecrets: []
  # More Secrets that no run is given.
  protectedSecrets: []

catalog:
  # kubernetes: the Tools, Skills, Agents, Models and the other kinds in crds/, in runs.namespace.
  # configMap, folder: the files of the ConfigMap, or of the folder in your image, that is named below.
  # example: the bundled support desk.
  source: kubernetes
  configMap: ""
  folder: ""

# Any other setting, for the API and the workers. Example: {AGENT_MAX_STEPS: 24}
env: {}
# The same, from Secrets. Example: {AGENT_NOTIFY_SECRET: {name: notifications, key: secret}}
secretEnv: {}
# Whole Secrets or ConfigMaps. A variable that the chart sets wins. Example: [{secretRef: {name: model-keys}}]
envFrom: []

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
  # If set, it takes the place of maxUnavailable.
  minAvailable: ""

# What the API's pods have of their own. See "Each component" below.
api: {}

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
    # The API key. Implies TLS.
    existingSecret: ""
    existingSecretKey: apiKey
    # For mutual TLS. It needs `ca` only if the server's authority is private.
    clientCertificateSecret: ""
    clientCertificateKeys: {cert: tls.crt, key: tls.key, ca: ca.crt}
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
  # Scales the workers on Temporal's backlog, in place of `autoscaling`. It needs KEDA 2.17 or later.
  keda:
    enabled: false
    minReplicas: 2
    maxReplicas: 10
    # The steps that one worker runs at once. Only those beyond it wait, and so count as a backlog.
    stepsPerWorker: 200
    # One worker for every so many waiting tasks.
    targetQueueSize: 5
    # The autoscaler's `behavior`. By default one worker goes every two minutes, after ten with no need for it.
    behavior: {}
  podDisruptionBudget:
    enabled: true
    maxUnavailable: 1
    minAvailable: ""

controller:
  # Turns ToolRuns and AgentRuns into Jobs. Leave it off if the cluster has a controller for config.apiGroup.
  enabled: false
  # The broker's URL for pod agents, in place of the service's. It is written into each Job.
  # With nats.existingSecret, set this or controller.env.AGENT_NATS_URL, or agents can read the service's password.
  natsSecret: ""
  natsSecretKey: url
  # Like nats.credentialsSecrets, for pod agents, and so in runs.namespace. Give them a NATS user of their own.
  natsCredentialsSecrets: []
  jobImagePullPolicy: IfNotPresent
  # Secrets in runs.namespace. Example: [{name: registry}]
  jobImagePullSecrets: []
  jobNodeSelector: {}
  jobTolerations: []
  # Requests and limits for Jobs' init containers, which otherwise get their Agent's.
  jobInitResources: {}
  # A uid, or `cluster` to set none. By default 10001, or `cluster` with clusterAssignsUser.
  jobUser: ""
  # A ConfigMap in runs.namespace with every authority that Jobs trust, the public ones too if they need them.
  jobCaConfigMap: ""
  jobCaKey: ca.crt
  # Any other setting of the controller. Example: {AGENT_POD_CAPACITY_SECONDS: 600}
  env: {}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 256Mi}

# A CronJob that backs up the store. See docs/backups.md.
backup:
  enabled: false
  # A PersistentVolumeClaim of yours, for the backups.
  existingClaim: ""
  schedule: "0 3 * * *"
  timeZone: Etc/UTC
  # How many backups are kept.
  keep: 7
  timeoutSeconds: 3600
  # For PostgreSQL: an image with pg_dump and pg_restore, of your server's major version or later.
  postgresImage: postgres:18
  # For PostgreSQL: a URL in place of the service's. Set it if that one leads to a pooler.
  existingSecret: ""
  existingSecretKey: url
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}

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
  # Peers that may call the API, besides the pods of this namespace and runs.namespace: your ingress controller and your clients.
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
  # Headers, as name=value,name=value.
  existingSecret: ""
  existingSecretKey: headers
  # Puts prompts, replies, and tools' arguments and results in spans.
  content: false

rbac:
  create: true
serviceAccount:
  # For the API and the workers. If set, the chart makes none for them.
  existingName: ""
  annotations: {}

# Each component: `envFrom` and the next nine can also be set under api, temporal-engine, controller and backup.
# There they take the place of the value here, even if empty. Example: controller: {tolerations: []}
# The backup takes no extraContainers, which would keep its Job from ending.

# For the API and the workers.
extraVolumes: []
extraVolumeMounts: []
# A container with no securityContext gets the one below.
initContainers: []
extraContainers: []

# For every pod.
nodeSelector: {}
tolerations: []
affinity: {}
# One with no labelSelector selects its own component. By default the API and the workers spread over nodes.
topologySpreadConstraints: []
priorityClassName: ""

# For every pod, and not by component.
podAnnotations: {}
podLabels: {}
# Leaves out runAsUser, runAsGroup and fsGroup, for a cluster that assigns them, as OpenShift does.
clusterAssignsUser: false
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
