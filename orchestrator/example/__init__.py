"""What `orchestrator init` copies: a support desk, which is also served by default, and a small project."""

from pathlib import Path

EXAMPLE_DIR = Path(__file__).parent / "support-desk"
PYTHON_PROJECT_DIR = Path(__file__).parent / "python-project"
