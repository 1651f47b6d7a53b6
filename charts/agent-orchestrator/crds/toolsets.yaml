apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: toolsets.core.controller-agent.dev
spec:
  group: core.controller-agent.dev
  scope: Namespaced
  names: {kind: ToolSet, plural: toolsets, singular: toolset}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A REST service, described by an OpenAPI document, whose operations the model may call.
          type: object
          required: [spec]
          properties:
            spec:
              # An unknown field is kept, so that the orchestrator reports it. Pruned, a restriction would
              # vanish.
              x-kubernetes-preserve-unknown-fields: true
              type: object
              properties:
                description: {type: string}
                openapi:
                  description: The OpenAPI 3.0 or 3.1 document itself.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                url: {type: string}
                headers: {type: object, additionalProperties: {type: string}}
                allowSlashes: {type: array, items: {type: string}}
                identityProviders: {type: array, items: {type: string}}
                allowedRoles: {type: array, items: {type: string}}
                approval: {type: string, enum: [never, always, auto]}
                approverRoles: {type: array, items: {type: string}}
                approvalTimeoutSeconds: {type: integer, minimum: 1}
                timeoutSeconds: {type: integer, minimum: 1}
                onlyListed: {type: boolean}
                tools:
                  type: array
                  items:
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      description: {type: string}
                      allowedRoles: {type: array, items: {type: string}}
                      approval: {type: string, enum: [never, always, auto]}
                      approvalWhen: {type: object, x-kubernetes-preserve-unknown-fields: true}
                      approverRoles: {type: array, items: {type: string}}
                      approvalTimeoutSeconds: {type: integer, minimum: 1}
                      timeoutSeconds: {type: integer, minimum: 1}
                      compensatedBy: {type: string}
                      compensationArguments: {type: object, x-kubernetes-preserve-unknown-fields: true}
                      onFailure: {type: string, enum: [continue, compensate]}
                      idempotent: {type: boolean}
                      returnDirect: {type: boolean}
