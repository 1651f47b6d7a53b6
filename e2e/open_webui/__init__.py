"""Real Open WebUI, driven in a browser against the service. Too slow to install for CI."""
