"""Finds the API server, the credentials and the namespace as kubectl and pods do."""

import asyncio
import os
import ssl
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import kubernetes.config
from kubernetes.client import Configuration
from yaml import YAMLError

from orchestrator.errors import SetupError
from orchestrator.settings.cluster import ClusterSettings

POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
MAX_STUCK_CALLS = 8
T = TypeVar("T")


class SharedCall(Generic[T]):
    """Calls a function that can run a kubeconfig's plugin, which the library waits for without a deadline.

    Those who ask at once share a call, so a token is renewed once. A call that hangs is left behind.
    """

    def __init__(self, function: Callable[[], T], seconds: float) -> None:
        self._function = function
        self._seconds = seconds
        self._calls: list[asyncio.Future[T]] = []
        self._began = 0.0

    async def __call__(self) -> T:
        last_ended = not self._calls or self._calls[-1].done()
        self._calls = [call for call in self._calls if not call.done()]
        stuck = time.monotonic() > self._began + self._seconds
        if last_ended or (stuck and len(self._calls) < MAX_STUCK_CALLS):
            future, self._began = Future[T](), time.monotonic()
            # Not in a pool, whose threads busy tools can take, and for which the process waits as it exits.
            threading.Thread(target=self._run, args=[future], name="kubernetes", daemon=True).start()
            self._calls.append(asyncio.wrap_future(future))
        async with asyncio.timeout(self._seconds):
            return await asyncio.shield(self._calls[-1])

    def _run(self, future: Future[T]) -> None:
        try:
            future.set_result(self._function())
        except Exception as error:
            future.set_exception(error)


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
