# An agent with only a prompt runs in the service's own loop, with just the tools listed here.
apiVersion: core.controller-agent.dev/v1alpha1
kind: Agent
metadata:
  name: delivery-investigator
spec:
  description: Write a formal report on all late deliveries.
  allowedRoles: [customer, manager]
  toolRefs: [list-orders, look-up-order]
  maxIterations: 6
  agentPrompt: |
    You trace parcels for a shop. List the customer's orders, look up each one that is not delivered, and
    report its id, item and tracking note in a sentence or two. State only what the tools told you.
