import subprocess
import sys

from scripts.servers import ROOT


def test_a_log_handler_that_a_module_made_at_import_is_masked_too():
    script = (
        "import logging; from orchestrator.accounts.printing import mask_own_output;"
        "log = logging.getLogger('shop'); log.addHandler(logging.StreamHandler());"
        "mask_own_output(lambda text: text.replace('token', '***')); log.error('A token.')"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert done.stderr == "A ***.\n"
