"""What may be called, and by whom: manifests are read, checked and frozen into a snapshot."""
