"""A small Kubernetes client, for the catalog, the remote runners and the controller."""
