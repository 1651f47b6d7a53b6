"""The backend that launches runs in Kubernetes."""
