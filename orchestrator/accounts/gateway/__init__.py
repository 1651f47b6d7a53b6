"""An existing integration gateway as a source of linked accounts. See docs/link-gateway.md."""
