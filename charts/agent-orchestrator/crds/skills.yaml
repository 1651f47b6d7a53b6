# agent-controller's controller reads this kind too, and one object that it cannot decode stalls it. So no type
# here is looser than its own.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: skills.core.controller-agent.dev
spec:
  group: core.controller-agent.dev
  scope: Namespaced
  names: {kind: Skill, plural: skills, singular: skill}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          description: Instructions for the model, with the tools and agents that they use.
          type: object
          required: [spec]
          properties:
            spec:
              # An unknown field is kept, so that the orchestrator reports it. Pruned, a restriction would
              # vanish.
              x-kubernetes-preserve-unknown-fields: true
              type: object
              required: [description, markdown]
              properties:
                description: {type: string, minLength: 1}
                input: {type: string}
                output: {type: string}
                markdown: {type: string}
                toolRefs: {type: array, items: {type: string}}
                agentRefs: {type: array, items: {type: string}}
                allowCallerTools: {type: boolean}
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
