"""The one place that builds the service from its settings. Each module adds one area to `Parts`."""
