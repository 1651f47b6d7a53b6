# The defaults of release 0.1.0. Under `helm upgrade --reuse-values`, they take the place of the chart's own.
image:
  repository: agent-orchestrator
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
fullnameOverride: ""
config:
  agentEngine: langgraph
  launcher: kubernetes
  apiGroup: core.controller-agent.dev
  publicUrl: ""
  lameDuckSeconds: 5
  drainSeconds: 25
  logFormat: json
  logLevel: info
model:
  name: ""
  baseUrl: ""
  existingSecret: ""
identity:
  existingSecret: ""
  oidc:
    issuer: ""
    audience: ""
    jwksUri: ""
    rolesClaim: ""
keys:
  existingSecret: ""
database:
  existingSecret: ""
persistence:
  size: 5Gi
  storageClass: ""
  existingClaim: ""
nats:
  url: ""
  existingSecret: ""
catalog:
  source: kubernetes
  configMap: ""
  folder: ""
env: {}
secretEnv: {}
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
maintenance: false
temporal-engine:
  enabled: false
  temporal:
    address: ""
    namespace: default
    tls: false
    existingSecret: ""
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
  enabled: false
  natsSecret: ""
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
  from: []
  metricsFrom: []
  egress: []
serviceMonitor:
  enabled: false
  interval: 30s
  alerts: true
  labels: {}
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
tracing:
  endpoint: ""
  existingSecret: ""
  content: false
rbac:
  create: true
serviceAccount:
  existingName: ""
  annotations: {}
extraVolumes: []
extraVolumeMounts: []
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
