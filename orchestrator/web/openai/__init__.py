"""The routes that speak the OpenAI API."""
