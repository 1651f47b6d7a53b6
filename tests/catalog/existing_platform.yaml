# The shapes of the existing platform's production catalog, as `kubectl get -o yaml` exports them.
apiVersion: v1
kind: List
items:
  - apiVersion: &version core.controller-agent.dev/v1alpha1
    kind: Tool
    metadata:
      name: page-reader
      namespace: agents
      labels: {app.kubernetes.io/managed-by: Helm}
      annotations: {meta.helm.sh/release-name: components}
    spec:
      description: Reads a page.
      input: A URL.
      output: The page as Markdown.
      allowedRoles: [reader, writer]
      tier: standard
      image: registry.example:5000/page-reader:latest
      serviceAccountName: page-reader
      secretEnv: [{name: MODEL_KEY, secretRef: {name: keys, key: MODEL_KEY}}]
    status: {conditions: [{type: Ready, status: "True"}]}
  - apiVersion: *version
    kind: Tool
    metadata: {name: page-publisher}
    spec:
      description: Publishes a page, or updates it.
      allowedRoles: [writer]
      image: page-publisher:latest
      serviceAccountName: page-publisher
      env: [{name: SITE_URL, value: "https://site.example"}]
  - apiVersion: *version
    kind: Tool
    metadata: {name: github}
    spec:
      description: Runs one command as the caller.
      allowedRoles: [writer]
      identityProviders: [github]
      image: github:latest
      serviceAccountName: github
  - apiVersion: *version
    kind: Agent
    metadata: {name: coder}
    spec:
      description: Changes a repository.
      allowedRoles: [writer]
      tier: privileged
      identityProviders: [claude, claude-remote]
      image: coder:latest
      serviceAccountName: coder
      initContainers:
        - name: log-in
          image: coder:latest
          command: [sh, -c]
          args: ['echo "$LOGIN" > "$WORK/login"']
          env: [{name: WORK, value: /tmp/work}]
      resources:
        requests: {cpu: 500m, memory: 512Mi, ephemeral-storage: 2Gi}
        limits: {cpu: "2", memory: 2Gi, ephemeral-storage: 8Gi}
      orchestratorPrompt: Give it any work on code.
      agentPrompt: You change code.
      env: [{name: DELEGATION, value: "true"}]
      secretEnv:
  - apiVersion: *version
    kind: Tool
    metadata: {name: coder-tool}
    spec: {description: Has a change made., allowedRoles: [writer], agentRef: coder}
  - apiVersion: *version
    kind: Skill
    metadata: {name: publishing-skill}
    spec:
      description: Reads a page, and publishes it.
      toolRefs: [page-reader, page-publisher]
      markdown: Give the page's URL as `tool_instance_key`.
  - apiVersion: *version
    kind: Skill
    metadata: {name: learning-skill}
    spec: {description: Writes a new skill., agentRefs: [coder], markdown: Ask `coder` for a pull request.}
  - apiVersion: *version
    kind: IntegrationRoute
    metadata: {name: review}
    spec:
      match: {source: github, event: pull_request, action: labeled, labelName: ai-review}
      agentRef: coder
      promptTemplate: "Review {{owner}}/{{repo}}#{{prNumber}}."
