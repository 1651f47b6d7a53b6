apiVersion: core.controller-agent.dev/v1alpha1
kind: Agent
metadata: {name: port-opener}
spec:
  description: Opens a network port. It asks the user which one.
  allowedRoles: [customer]
  command: [python, agent.py]  # in a cluster: image and serviceAccountName
  toolRefs: [open-port]
---
apiVersion: core.controller-agent.dev/v1alpha1
kind: Tool
metadata: {name: open-port}
spec:
  description: Pretends to open a port in the firewall.
  allowedRoles: []  # nobody calls it directly; the agent's toolRefs admit the agent
  command: [printf, "Port %s is open."]
  approval: always
