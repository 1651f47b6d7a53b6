# A catalog to start from, for a release with controller.enabled=true and nats.url set.
# Build the two images as the Dockerfile says, put their names below, and:
#   kubectl -n NAMESPACE apply -f catalog.yaml

# The runs' own account. It has no Role, and its pods get no token.
apiVersion: v1
kind: ServiceAccount
metadata: {name: catalog-runs}
automountServiceAccountToken: false
---
apiVersion: core.controller-agent.dev/v1alpha1
kind: Agent
metadata: {name: port-opener}
spec:
  description: Opens a network port. It asks the user which one.
  allowedRoles: [customer]
  image: port-opener:0.1.0
  serviceAccountName: catalog-runs
  toolRefs: [open-port]
  resources:
    requests: {cpu: 50m, memory: 96Mi}
    limits: {memory: 256Mi}
---
apiVersion: core.controller-agent.dev/v1alpha1
kind: Tool
metadata: {name: open-port}
spec:
  description: Pretends to open a port in the firewall.
  input: The port's number.
  allowedRoles: [customer]
  image: open-port:0.1.0
  serviceAccountName: catalog-runs
  approval: always
  approverRoles: [manager]
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 128Mi}
---
apiVersion: core.controller-agent.dev/v1alpha1
kind: Skill
metadata: {name: firewall-policy}
spec:
  description: The rules for opening a port.
  toolRefs: [open-port]
  markdown: |
    Never open port 22, 23 or 3389: offer the VPN instead. A manager approves every other port, so do not
    call it open until you have the result.
---
apiVersion: core.controller-agent.dev/v1alpha1
kind: IntegrationRoute
metadata: {name: port-requested}
spec:
  match: {source: helpdesk, event: port-requested}
  toolRef: open-port
  promptTemplate: "{{port}}"
