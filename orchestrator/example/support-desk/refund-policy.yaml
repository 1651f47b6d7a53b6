# A skill is instructions that the model loads when it needs them.
apiVersion: core.controller-agent.dev/v1alpha1
kind: Skill
metadata:
  name: refund-policy
spec:
  description: Read the shop's refund policy.
  markdown: |
    Look the order up first, and never refund more than its `refundable` amount.

    - Damaged, wrong or lost: refund all of it.
    - Delayed: refund 10% of the total, once.
    - Unwanted, and not yet shipped: refund all of it.
    - Anything else: explain that the item must be returned first.

    Give one credit for one complaint. A credit above $50 waits for a manager: say so, and do not call it
    paid until you have the result. Once it is paid, confirm the amount with write-to-customer.
