"""The bundled example, a support desk. It is served by default, and `orchestrator init` copies it."""

from pathlib import Path

EXAMPLE_DIR = Path(__file__).parent / "support-desk"
