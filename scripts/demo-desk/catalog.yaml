# The demo's helpdesk. Each kind of event has a route to a tool, so no model is ever called.
# No tool is idempotent: one that ran twice would be in the ledger twice.

apiVersion: core.controller-agent.dev/v1alpha1
kind: Tool
metadata: {name: add-note}
spec:
  description: Add the customer's message to the ticket.
  allowedRoles: [customer]
  command: [python, demo_desk.py, add-note]
---
apiVersion: core.controller-agent.dev/v1alpha1
kind: Tool
metadata: {name: ask-carrier}
spec:
  description: Ask the carrier where the parcel is, which takes a while.
  allowedRoles: [customer]
  command: [python, demo_desk.py, ask-carrier]
---
apiVersion: core.controller-agent.dev/v1alpha1
kind: Tool
metadata: {name: refund}
spec:
  description: Refund the order to the customer's card.
  allowedRoles: [customer]
  command: [python, demo_desk.py, refund]
  approval: always
  approverRoles: [manager]
---
apiVersion: core.controller-agent.dev/v1alpha1
kind: IntegrationRoute
metadata: {name: on-message}
spec: {match: {source: helpdesk, event: message}, toolRef: add-note, promptTemplate: "{{text}}"}
---
apiVersion: core.controller-agent.dev/v1alpha1
kind: IntegrationRoute
metadata: {name: on-tracking}
spec: {match: {source: helpdesk, event: tracking}, toolRef: ask-carrier, promptTemplate: "{{text}}"}
---
apiVersion: core.controller-agent.dev/v1alpha1
kind: IntegrationRoute
metadata: {name: on-refund}
spec: {match: {source: helpdesk, event: refund}, toolRef: refund, promptTemplate: "{{text}}"}
