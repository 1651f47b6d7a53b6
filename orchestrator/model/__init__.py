"""The `Model` port: one attempt at one reply, from any provider. See docs/adr/model-client.md."""
