"""Finds the API server, the credentials and the namespace as kubectl and pods do. Everything here blocks."""

import os
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import kubernetes.config
from kubernetes.client import Configuration
from yaml import YAMLError

from orchestrator.errors import SetupError
from orchestrator.settings.cluster import ClusterSettings

POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


@dataclass(frozen=True, slots=True)
class Credentials:
    configuration: Any
    tls: ssl.SSLContext
    namespace: str

    def headers(self) -> dict[str, str]:
        """The authentication headers. A token that is due is first renewed, from its file or plugin."""
        return {auth["key"]: auth["value"].strip() for auth in self.configuration.auth_settings().values()}


def find_credentials(settings: ClusterSettings) -> Credentials:
    config: Any = kubernetes.config  # Its functions have no types.
    configuration = Configuration()
    # The client would take a proxy from the environment, which is meant for the internet.
    configuration.proxy = None
    in_pod = not settings.kubeconfig and "KUBERNETES_SERVICE_HOST" in os.environ
    path = settings.kubeconfig or "~/.kube/config"
    try:
        if in_pod:
            config.load_incluster_config(configuration)
            namespace = POD_NAMESPACE.read_text().strip()
        else:
            config.load_kube_config(path, client_configuration=configuration, persist_config=False)
            namespace = config.list_kube_config_contexts(path)[1]["context"].get("namespace") or "default"
        return Credentials(configuration, _tls(configuration), settings.agent_namespace or namespace)
    except (config.ConfigException, OSError, YAMLError, TypeError, ValueError) as error:
        if in_pod:
            raise SetupError(f"This pod's service account token cannot be used: {error}") from None
        # A parser's message quotes the file, which holds credentials.
        cause = error if isinstance(error, config.ConfigException | OSError) else "It is not a kubeconfig."
        raise SetupError(f"Cannot use {path}: {cause} Set KUBECONFIG to a kubeconfig file.") from None


def _tls(configuration: Any) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
    # Python 3.13 is strict by default, and refuses the certificate authorities of older clusters.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if configuration.cert_file:
        context.load_cert_chain(configuration.cert_file, configuration.key_file)
    if not configuration.verify_ssl:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context
