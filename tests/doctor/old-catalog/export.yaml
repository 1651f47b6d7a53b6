apiVersion: v1
kind: List
items:
  - apiVersion: core.controller-agent.dev/v1alpha1
    kind: Tool
    metadata: {name: publisher}
    spec:
      description: Publish a recipe.
      allowedRoles: [writer]
      image: publisher
      serviceAccountName: tools
      identityProviders: [github]
  - apiVersion: core.controller-agent.dev/v1alpha1
    kind: Tool
    metadata: {name: web.search}
    spec: {description: Search the web., allowedRoles: [reader], image: search, serviceAccountName: tools}
  - apiVersion: core.controller-agent.dev/v1alpha1
    kind: Agent
    metadata: {name: coder}
    spec:
      description: Change code.
      allowedRoles: [writer]
      image: coder
      serviceAccountName: agents
      identityProviders: [github]
  - apiVersion: core.controller-agent.dev/v1alpha1
    kind: LocalTool
    metadata: {name: units}
    spec: {description: Convert units., allowedRoles: [reader], runtime: node, package: units, version: 1.0.0}
  - apiVersion: core.controller-agent.dev/v1alpha1
    kind: Skill
    metadata: {name: recipes}
    spec:
      description: Publish recipes.
      toolRefs: [publisher]
      markdown: Put the recipe in `tool_args`, and give the user the result verbatim.
  - apiVersion: core.controller-agent.dev/v1alpha1
    kind: Skill
    metadata: {name: measures}
    spec: {description: Convert measures., toolRefs: [units], markdown: Convert them.}
  - apiVersion: core.controller-agent.dev/v1alpha1
    kind: IntegrationRoute
    metadata: {name: triage}
    spec: {match: {source: github, event: issues}, agentRef: coder, promptTemplate: "Triage {{title}}."}
