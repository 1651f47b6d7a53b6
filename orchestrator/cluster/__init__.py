"""Kubernetes: the catalog read from a namespace, and runs launched as custom resources."""
