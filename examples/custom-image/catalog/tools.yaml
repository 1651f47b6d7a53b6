apiVersion: core.controller-agent.dev/v1alpha1
kind: Tool
metadata: {name: next-working-day}
spec:
  python: working_days:next_working_day
  allowedRoles: [customer]
