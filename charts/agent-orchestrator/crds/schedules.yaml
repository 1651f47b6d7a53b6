apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: schedules.core.controller-agent.dev
spec:
  group: core.controller-agent.dev
  scope: Namespaced
  names: {kind: Schedule, plural: schedules, singular: schedule}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Cron, type: string, jsonPath: .spec.cron}
        - {name: Zone, type: string, jsonPath: .spec.timeZone}
        - {name: Runs as, type: string, jsonPath: .spec.runAs.subject}
      schema:
        openAPIV3Schema:
          description: >-
            Sends a request at set times. Whoever may write one can act as any subject, with any roles and with
            that subject's linked accounts.
          type: object
          required: [spec]
          properties:
            spec:
              # An unknown field is kept, so that the orchestrator reports it. Pruned, a restriction would
              # vanish.
              x-kubernetes-preserve-unknown-fields: true
              type: object
              required: [cron, request, runAs]
              properties:
                cron: {type: string}
                timeZone: {type: string}
                request: {type: string}
                sessionId: {type: string}
                agentRef: {type: string}
                runAs:
                  type: object
                  required: [subject, roles]
                  properties:
                    subject: {type: string}
                    roles: {type: array, items: {type: string}}
