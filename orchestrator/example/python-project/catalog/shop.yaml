apiVersion: core.controller-agent.dev/v1alpha1
kind: ToolSet
metadata: {name: shop}
spec:
  python: shop
  allowedRoles: [customer]
  tools:
    - {name: look_up_order, idempotent: true}
    - name: refund
      approval: always
      approvalWhen: {properties: {amount: {exclusiveMinimum: 50}}}
