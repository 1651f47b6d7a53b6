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
            status:
              x-kubernetes-preserve-unknown-fields: true
              type: object
              properties:
                conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
