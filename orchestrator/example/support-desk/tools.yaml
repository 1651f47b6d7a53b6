# Three tools are Python functions, called inside the service. The two that move money are commands:
# processes of their own, which finish even if the service is killed.

apiVersion: core.controller-agent.dev/v1alpha1
kind: Tool
metadata:
  name: list-orders
spec:
  description: Browse the whole shopping history, or count it.
  allowedRoles: [customer, manager]
  python: desk:list_orders
  # Written parameters take the place of the function's own.
  parameters:
    type: object
    properties:
      only: {type: string, enum: [all, delivered, delayed, open]}
    additionalProperties: false
  idempotent: true
---
apiVersion: core.controller-agent.dev/v1alpha1
kind: Tool
metadata:
  name: look-up-order
spec:
  # The description and the schema are the function's own.
  python: desk:look_up_order
  allowedRoles: [customer, manager]
  idempotent: true
---
apiVersion: core.controller-agent.dev/v1alpha1
kind: Tool
metadata:
  name: issue-credit
spec:
  description: Refund a customer who asks for money back.
  allowedRoles: [customer, manager]
  command: [python, issue_credit.py]
  parameters:
    type: object
    properties:
      order_id: {type: string, description: The order's id.}
      # The order book checks the amount. Shown a `minimum`, a small model refunds just that.
      amount: {type: number, description: In dollars.}
      reason: {type: string, maxLength: 500}
    required: [order_id, amount]
    additionalProperties: false
  # Above $50 the call waits for a manager, who cannot be the person asking.
  approval: always
  approvalWhen:
    properties:
      amount: {exclusiveMinimum: 50}
  approverRoles: [manager]
  compensatedBy: reverse-credit
  # The order book keeps one credit for each run id, so a second attempt pays nothing.
  idempotent: true
---
apiVersion: core.controller-agent.dev/v1alpha1
kind: Tool
metadata:
  name: reverse-credit
spec:
  description: Take back a credit that issue-credit gave.
  # Nobody can ask for this tool. It runs only to undo issue-credit.
  allowedRoles: []
  command: [python, reverse_credit.py]
  parameters:
    type: object
    properties:
      input: {description: What issue-credit was given.}
      result: {description: What issue-credit answered.}
    required: [result]
  idempotent: true
---
apiVersion: core.controller-agent.dev/v1alpha1
kind: Tool
metadata:
  name: write-to-customer
spec:
  python: desk:write_to_customer
  allowedRoles: [customer, manager]
  # If the confirmation cannot be sent, the credit that it was to confirm is reversed.
  onFailure: compensate
  idempotent: true
