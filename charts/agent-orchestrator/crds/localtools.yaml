# agent-controller's controller reads this kind too, and one object that it cannot decode stalls it. So no type
# here is looser than its own: a quantity is a string, and an integer has 32 bits.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localtools.core.controller-agent.dev
spec:
  group: core.controller-agent.dev
  scope: Namespaced
  names: {kind: LocalTool, plural: localtools, singular: localtool}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          description: Accepted so that existing manifests apply. The orchestrator reports it as unsupported.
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
                tier: {type: string}
                runtime: {type: string}
                package: {type: string}
                version: {type: string}
                entry: {type: string}
                sourceURL: {type: string}
                checksum: {type: string}
                approval: {type: string}
                allowedRoles: {type: array, items: {type: string}}
                allowedPrincipals: {type: array, items: {type: string}}
                network: {type: boolean}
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
