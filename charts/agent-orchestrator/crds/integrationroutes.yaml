# agent-controller's controller reads this kind too, and one object that it cannot decode stalls it. So no type
# here is looser than its own.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: integrationroutes.core.controller-agent.dev
spec:
  group: core.controller-agent.dev
  scope: Namespaced
  names: {kind: IntegrationRoute, plural: integrationroutes, singular: integrationroute}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          description: Sends matching events straight to a skill, an agent or a tool.
          type: object
          required: [spec]
          properties:
            spec:
              # An unknown field is kept, so that the orchestrator reports it. Pruned, a restriction would
              # vanish.
              x-kubernetes-preserve-unknown-fields: true
              type: object
              required: [match, promptTemplate]
              properties:
                match:
                  type: object
                  required: [source, event]
                  properties:
                    source: {type: string}
                    event: {type: string}
                    action: {type: string}
                    labelName: {type: string}
                skillRef: {type: string}
                agentRef: {type: string}
                toolRef: {type: string}
                promptTemplate: {type: string}
            status:
              x-kubernetes-preserve-unknown-fields: true
              type: object
              properties:
                conditions:
                  type: array
                  items:
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime:
                        type: string
                        format: date-time
                        pattern: '^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$'
