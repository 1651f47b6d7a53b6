apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: models.core.controller-agent.dev
spec:
  group: core.controller-agent.dev
  scope: Namespaced
  names: {kind: Model, plural: models, singular: model}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A language model at a provider, with its options and its fallbacks.
          type: object
          required: [spec]
          properties:
            spec:
              # An unknown field is kept, so that the orchestrator reports it.
              x-kubernetes-preserve-unknown-fields: true
              type: object
              required: [provider]
              properties:
                description: {type: string}
                provider: {type: string, enum: [openai, openai-compatible, azure, anthropic, google, bedrock]}
                model: {type: string}
                baseUrl: {type: string}
                apiKey: {type: string}
                options: {type: object, x-kubernetes-preserve-unknown-fields: true}
                contextTokens: {type: integer, minimum: 1000}
                fallbacks: {type: array, items: {type: string}}
                toolCalling: {type: string, enum: [native, json]}
                price:
                  x-kubernetes-preserve-unknown-fields: true
                  type: object
                  required: [input, output]
                  properties:
                    input: {type: number, minimum: 0}
                    output: {type: number, minimum: 0}
                    cachedInput: {type: number, minimum: 0}
                    cacheWrite: {type: number, minimum: 0}
