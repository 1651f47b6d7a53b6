# Every option that sets a setting or adds a resource, turned on.
image: {digest: "sha256:0000000000000000000000000000000000000000000000000000000000000000"}
imagePullSecrets: [{name: pull}]
config: {agentEngine: temporal}
model: {name: some-model, baseUrl: "https://model.example/v1", existingSecret: model}
identity:
  existingSecret: identities
  oidc:
    issuer: https://login.example
    audience: agents
    jwksUri: https://login.example/keys
    subjectClaim: oid
    rolesClaim: realm_access.roles
    defaultRoles: customer
gateway: {subjects: [hooks, relay], linkUrl: "https://gateway.example", existingSecret: gateway}
keys: {existingSecret: keys}
privateCa: {secret: authority, key: team.pem}
runs: {protectedSecrets: [payroll]}
database: {existingSecret: database}
nats: {existingSecret: nats, credentialsSecrets: [nats-user, nats-tls]}
catalog: {source: configMap, configMap: catalog}
env: {AGENT_NATS_SUBJECT_PREFIX: pods}
secretEnv:
  AGENT_NOTIFY_SECRET: {name: notifications, key: secret}
envFrom: [{secretRef: {name: model-keys}, prefix: MODEL_}, {configMapRef: {name: settings}}]
autoscaling: {enabled: true}
podDisruptionBudget: {minAvailable: 50%}
api:
  topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}]
temporal-engine:
  enabled: true
  temporal:
    address: temporal.example:7233
    namespace: agents
    existingSecret: temporal
    clientCertificateSecret: temporal-client
  keda: {enabled: true}
  nodeSelector: {pool: workers}
controller:
  enabled: true
  natsSecret: nats-for-pods
  natsCredentialsSecrets: [pods-user, pods-tls]
  jobImagePullSecrets: [{name: jobs-pull}, {name: more-pull}]
  jobNodeSelector: {pool: jobs}
  jobTolerations: [{key: jobs, operator: Exists}]
  jobInitResources: {requests: {cpu: 50m}, limits: {cpu: 1, memory: 64Mi}}
  jobUser: 1000680000
  jobCaConfigMap: authorities
  env: {AGENT_POD_CAPACITY_SECONDS: 600}
  tolerations: []
  extraContainers: [{name: logs, image: logs, envFrom: [{secretRef: {name: log-key}}]}]
backup: {enabled: true, existingClaim: backups, existingSecret: database-reader}
service: {annotations: {team: support}}
ingress: {enabled: true, className: public, host: agent.example, tlsSecret: agent-tls, annotations: {team: support}}
networkPolicy:
  enabled: true
  from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}}]
  metricsFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  egress: [{ports: [{port: 443}]}]
serviceMonitor: {enabled: true, labels: {release: prometheus}}
dashboard: {enabled: true}
tracing: {endpoint: "https://traces.example", existingSecret: tracing, content: true}
serviceAccount: {annotations: {team: support}}
extraVolumes:
  - {name: extra, secret: {secretName: mounted}}
  - {name: several, projected: {sources: [{secret: {name: projected, items: [{key: a, path: b}]}}]}}
initContainers: [{name: fetch, image: fetch, env: [{name: A, valueFrom: {secretKeyRef: {name: fetch-key, key: a}}}]}]
extraContainers: [{name: proxy, image: proxy}]
extraVolumeMounts: [{name: extra, mountPath: /extra}]
podAnnotations: {team: support}
podLabels: {team: support}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: agents, operator: Exists}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, preference: {matchExpressions: [{key: pool, operator: Exists}]}}
