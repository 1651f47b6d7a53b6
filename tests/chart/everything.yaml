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
keys: {existingSecret: keys}
database: {existingSecret: database}
nats: {existingSecret: nats, credentialsSecrets: [nats-user, nats-tls]}
catalog: {source: configMap, configMap: catalog}
env: {AGENT_NATS_SUBJECT_PREFIX: pods}
secretEnv:
  AGENT_NOTIFY_SECRET: {name: notifications, key: secret}
autoscaling: {enabled: true}
temporal-engine:
  enabled: true
  temporal:
    address: temporal.example:7233
    namespace: agents
    existingSecret: temporal
    clientCertificateSecret: temporal-client
  autoscaling: {enabled: true}
controller: {enabled: true, natsSecret: nats-for-pods, natsCredentialsSecrets: [pods-user, pods-tls]}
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
extraVolumes: [{name: extra, emptyDir: {}}]
extraVolumeMounts: [{name: extra, mountPath: /extra}]
podAnnotations: {team: support}
podLabels: {team: support}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: agents, operator: Exists}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, preference: {matchExpressions: [{key: pool, operator: Exists}]}}
