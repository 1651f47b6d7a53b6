# A skill is instructions that the model loads when it needs them. Its tool and its agent are offered only
# then, which leaves a small model fewer to choose from at first.
apiVersion: core.controller-agent.dev/v1alpha1
kind: Skill
metadata:
  name: refund-policy
spec:
  description: Read the shop's refund policy.
  toolRefs: [write-to-customer]
  agentRefs: [delivery-investigator]
  markdown: |
    Our refund policy is:

    - A damaged, wrong or lost order is refunded in full.
    - A delayed order gets 10% of its total back, once.
    - An unwanted order is refunded in full if it has not shipped.
    - Anything else must be returned first.

    Look the order up first, and never refund more than its `refundable` amount. Give one credit for one
    complaint. A credit above $50 waits for a manager: say so, and do not call it paid until you have the
    result. Once it is paid, confirm the amount with write-to-customer.
