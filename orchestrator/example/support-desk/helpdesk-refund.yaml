# A gateway's event goes straight to a tool, with no model to choose it. The event's order_id, amount and
# reason become the arguments, because issue-credit has parameters of those names.
apiVersion: core.controller-agent.dev/v1alpha1
kind: IntegrationRoute
metadata:
  name: helpdesk-refund
spec:
  match: {source: helpdesk, event: refund}
  toolRef: issue-credit
  promptTemplate: "Refund ${{amount}} on order {{order_id}}."
