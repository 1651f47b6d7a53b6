"""What no run may be given: the service's own Secrets and accounts, and another run's credentials."""

import re
from collections.abc import Iterator

from orchestrator.cluster.api import Object
from orchestrator.runners.remote.cluster.manifests import secret_name
from orchestrator.settings.cluster import ClusterSettings, names_in

RUN_SECRET = re.compile(secret_name("(run-[0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})"))
"""The Secret of one of our runs, or of agent-controller's, which names its runs by UUID."""
HELM_RELEASE = "sh.helm.release."


def violations(kind: str, resource: Object, settings: ClusterSettings) -> Iterator[str]:
    """What a Tool, an Agent or a run asks for and may not have, each as a cause and a remedy."""
    name, spec, is_run = resource["metadata"]["name"], resource.get("spec", {}), kind.endswith("Run")
    for field, secret in _secrets(kind, spec):
        if secret in names_in(settings.agent_protected_secrets):
            what = "is the service's own (AGENT_PROTECTED_SECRETS)"
        elif secret.startswith(HELM_RELEASE):
            what = "holds a Helm release's values"
        elif RUN_SECRET.fullmatch(secret) and not (is_run and secret == secret_name(name)):
            what = "holds another run's credentials"
        else:
            continue
        yield f'{kind} "{name}" names the Secret "{secret}" in {field}, and that {what}. Use another Secret.'
    account = spec.get("serviceAccountName") or "default"
    if spec.get("image") and account in names_in(settings.agent_protected_service_accounts):
        yield (
            f'{kind} "{name}" would run as the service account "{account}", which is the service\'s own '
            "(AGENT_PROTECTED_SERVICE_ACCOUNTS). Set serviceAccountName to another."
        )


def _secrets(kind: str, spec: Object) -> Iterator[tuple[str, str]]:
    """Each field that names a Secret, and that name."""
    for variable in spec.get("secretEnv", ()):
        yield "secretEnv", variable["secretRef"]["name"]
    for container in spec.get("initContainers", ()) if kind == "Agent" else ():
        for variable in container.get("secretEnv", ()):
            yield f'the init container "{container["name"]}"', variable["secretRef"]["name"]
    if kind.endswith("Run") and (key := spec.get("callback", {}).get("secretRef")):
        yield "its callback", key["name"]
