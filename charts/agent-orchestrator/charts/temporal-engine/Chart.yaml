apiVersion: v2
name: temporal-engine
description: Workers for agent-orchestrator's Temporal engine. It takes an address, and bundles no server.
# A worker must have the API's model, store, keys and catalog. An application subchart cannot read its
# parent's values, so it would need a second copy of each. The parent calls a library with its own.
type: library
version: 0.1.0
