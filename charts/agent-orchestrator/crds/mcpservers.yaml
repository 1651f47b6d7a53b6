apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mcpservers.core.controller-agent.dev
spec:
  group: core.controller-agent.dev
  scope: Namespaced
  names: {kind: McpServer, plural: mcpservers, singular: mcpserver}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: An MCP server, reached over streamable HTTP, whose tools the model may call.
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
                url: {type: string}
                protocolVersion: {type: string, enum: [auto, "2025-11-25"]}
                headers: {type: object, additionalProperties: {type: string}}
                identityProviders: {type: array, items: {type: string}}
                listingCredentials: {type: object, additionalProperties: {type: string}}
                oauth:
                  x-kubernetes-preserve-unknown-fields: true
                  type: object
                  properties:
                    issuer: {type: string}
                    clientId: {type: string}
                    clientSecret: {type: string}
                    scopes: {type: array, items: {type: string}}
                    registration: {type: string, enum: [auto, dynamic]}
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
                env:
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      value: {type: string}
