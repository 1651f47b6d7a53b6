# agent-controller's controller reads this kind too, and one object that it cannot decode stalls it. So no type
# here is looser than its own: a quantity is a string, and an integer has 32 bits.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: agents.core.controller-agent.dev
spec:
  group: core.controller-agent.dev
  scope: Namespaced
  names: {kind: Agent, plural: agents, singular: agent}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          description: A pod agent, a remote A2A agent, or a prompt for a sub-agent.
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
                a2a:
                  x-kubernetes-preserve-unknown-fields: true
                  type: object
                  required: [url]
                  properties:
                    url: {type: string, minLength: 1}
                    headers: {type: object, additionalProperties: {type: string}}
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
                resources: &resources
                  type: object
                  properties:
                    requests: {type: object, additionalProperties: {type: string}}
                    limits: {type: object, additionalProperties: {type: string}}
                timeoutSeconds: {type: integer, minimum: 1, maximum: 2147483647}
                identityProviders: {type: array, items: {type: string}}
                approvalTimeoutSeconds: {type: integer, minimum: 1, maximum: 2147483647}
                initContainers:
                  type: array
                  items:
                    type: object
                    required: [name, image]
                    properties:
                      name: {type: string}
                      image: {type: string}
                      command: {type: array, items: {type: string}}
                      args: {type: array, items: {type: string}}
                      resources: *resources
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
                agentPrompt: {type: string}
                orchestratorPrompt: {type: string}
                model: {type: string}
                modelRef: {type: string}
                maxIterations: {type: integer, minimum: 1, maximum: 2147483647}
                toolRefs: {type: array, items: {type: string}}
                skillRefs: {type: array, items: {type: string}}
                approvalDefault: {type: string, enum: [never, always, auto]}
                observability:
                  type: object
                  properties:
                    capture: {type: string, enum: [metadata, content]}
                returnDirect: {type: boolean}
                # Unsupported here, and declared only for their types.
                allowedPrincipals: {type: array, items: {type: string}}
                defaultIdentity: {type: string}
                runtimeClassName: {type: string}
                allowedIdentities: {type: array, items: {type: string}}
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
