# agent-controller's controller reads this kind too, and one object that it cannot decode stalls it. So no type
# here is looser than its own: a quantity is a string, and an integer has 32 bits.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tools.core.controller-agent.dev
spec:
  group: core.controller-agent.dev
  scope: Namespaced
  names: {kind: Tool, plural: tools, singular: tool}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          description: A container, an Agent or a Temporal workflow that the model may call.
          type: object
          required: [spec]
          properties:
            spec:
              # An unknown field is kept, so that the orchestrator reports it. Pruned, a restriction would
              # vanish.
              x-kubernetes-preserve-unknown-fields: true
              type: object
              required: [description]
              properties:
                description: {type: string, minLength: 1}
                input: {type: string}
                output: {type: string}
                allowedRoles: {type: array, items: {type: string}}
                tier: {type: string}
                image: {type: string}
                serviceAccountName: {type: string}
                env:
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      value: {type: string}
                secretEnv:
                  type: array
                  items:
                    type: object
                    required: [name, secretRef]
                    properties:
                      name: {type: string}
                      secretRef:
                        type: object
                        required: [name, key]
                        properties:
                          name: {type: string}
                          key: {type: string}
                resources:
                  type: object
                  properties:
                    requests: {type: object, additionalProperties: {type: string}}
                    limits: {type: object, additionalProperties: {type: string}}
                timeoutSeconds: {type: integer, minimum: 1, maximum: 2147483647}
                identityProviders: {type: array, items: {type: string}}
                approvalTimeoutSeconds: {type: integer, minimum: 1, maximum: 2147483647}
                agentRef: {type: string}
                temporal:
                  x-kubernetes-preserve-unknown-fields: true
                  type: object
                  required: [workflow, taskQueue]
                  properties:
                    workflow: {type: string}
                    taskQueue: {type: string}
                args: {type: array, items: {type: string}}
                parameters: {type: object, x-kubernetes-preserve-unknown-fields: true}
                approval: {type: string, enum: [never, always, auto]}
                approvalWhen: {type: object, x-kubernetes-preserve-unknown-fields: true}
                approverRoles: {type: array, items: {type: string}}
                compensatedBy: {type: string}
                onFailure: {type: string, enum: [continue, compensate]}
                idempotent: {type: boolean}
                returnDirect: {type: boolean}
                # Unsupported here, and declared only for their types.
                allowedPrincipals: {type: array, items: {type: string}}
                defaultIdentity: {type: string}
                runtimeClassName: {type: string}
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
