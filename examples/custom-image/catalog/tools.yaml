apiVersion: core.controller-agent.dev/v1alpha1
kind: Tool
metadata: {name: format-phone-number}
spec:
  python: phones:format_phone_number
  allowedRoles: [customer]
