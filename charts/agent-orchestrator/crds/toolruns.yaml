# agent-controller's controller reads this kind too, and one object that it cannot decode stalls it. So no type
# here is looser than its own.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: toolruns.core.controller-agent.dev
spec:
  group: core.controller-agent.dev
  scope: Namespaced
  names: {kind: ToolRun, plural: toolruns, singular: toolrun}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Tool, type: string, jsonPath: .spec.toolRef}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: One run of a Tool.
          type: object
          required: [spec]
          properties:
            spec:
              # Fields that only other controllers read are kept.
              x-kubernetes-preserve-unknown-fields: true
              type: object
              required: [toolRef, callback]
              properties:
                toolRef: {type: string, minLength: 1}
                args: {type: array, items: {type: string}}
                callback:
                  type: object
                  properties:
                    url: {type: string}
                    secretRef:
                      type: object
                      required: [name, key]
                      properties:
                        name: {type: string}
                        key: {type: string}
                    natsSubject: {type: string}
                    natsUrl: {type: string}
                timeoutSeconds: {type: integer, minimum: 1, maximum: 2147483647}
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
                readOnly: {type: boolean}
            status:
              x-kubernetes-preserve-unknown-fields: true
              type: object
              properties:
                phase: {type: string, enum: [Pending, Running, Succeeded, Failed]}
                jobName: {type: string}
                executionBackend: {type: string}
                startTime: &time
                  type: string
                  format: date-time
                  pattern: '^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$'
                completionTime: *time
                message: {type: string}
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
                      lastTransitionTime: *time
