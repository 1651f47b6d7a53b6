apiVersion: v2
name: agent-orchestrator
description: A durable, tool-using agent behind an OpenAI-compatible API, on LangGraph or Temporal.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
dependencies:
  - name: temporal-engine
    version: 0.1.0
    condition: temporal-engine.enabled
