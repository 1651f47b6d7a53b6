"""The few Kubernetes calls that we make, on plain JSON, each with a deadline of our own."""

import json
import re
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

import aiohttp

from orchestrator.cluster.credentials import Credentials, SharedCall, find_credentials
from orchestrator.errors import SetupError
from orchestrator.settings.cluster import ClusterSettings

Object = dict[str, Any]

VERSION = "v1alpha1"
NAME = re.compile(r"[a-z0-9][-a-z0-9.]{0,252}")
PAGE = 100
LOGIN_SECONDS = 120
"""The time for the first credentials, for which a plugin may send a person to their browser."""
MAX_EVENT_BYTES = 8 * 1024 * 1024
"""The longest watch event. It is one line, and etcd holds objects of up to 1.5 MiB before JSON's escapes."""


@dataclass(frozen=True, slots=True)
class ApiResource:
    api_version: str
    kind: str

    @property
    def plural(self) -> str:
        return f"{self.kind.lower()}s"


SECRETS = ApiResource("v1", "Secret")
PODS = ApiResource("v1", "Pod")
EVENTS = ApiResource("v1", "Event")
JOBS = ApiResource("batch/v1", "Job")


def custom(settings: ClusterSettings, kind: str) -> ApiResource:
    return ApiResource(f"{settings.agent_api_group}/{VERSION}", kind)


def owner_reference(owner: Object) -> Object:
    return {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
        "controller": True,
        "blockOwnerDeletion": True,
    }


def unix_time(timestamp: str | None) -> float | None:
    return datetime.fromisoformat(timestamp).timestamp() if timestamp else None


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        """The HTTP status, or 0 if no answer came."""

    @property
    def refused(self) -> bool:
        """Whether the request certainly had no effect, and would be refused again."""
        return self.status in (400, 403, 404, 413, 422)


class Api:
    def __init__(self, session: aiohttp.ClientSession, credentials: Credentials, timeout: float) -> None:
        self._session = session
        self._headers = SharedCall(credentials.headers, timeout)
        self._credentials = credentials
        self._timeout = timeout
        self.namespace = credentials.namespace

    async def get(self, resource: ApiResource, name: str) -> Object | None:
        return await self._call_named("GET", resource, name)

    async def create(self, resource: ApiResource, body: Object) -> Object | None:
        """Create an object, or return None if it exists. A field that the server would drop is an error."""
        body = {"apiVersion": resource.api_version, "kind": resource.kind, **body}
        return await self._call_unless(409, "POST", self._path(resource), body, fieldValidation="Strict")

    async def patch(
        self, resource: ApiResource, name: str, body: Object, *, status: bool = False
    ) -> Object | None:
        """Apply a merge patch, or return None if the object is absent."""
        return await self._call_named("PATCH", resource, name, body, "/status" if status else "")

    async def delete(self, resource: ApiResource, name: str, version: str | None = None) -> bool:
        """Delete an object, and say whether it was there. It gets a 409 if it is no longer at `version`."""
        unchanged = {"preconditions": {"resourceVersion": version}} if version else {}
        options = {"propagationPolicy": "Background", **unchanged}
        return await self._call_named("DELETE", resource, name, options) is not None

    async def list(
        self, resource: ApiResource, selector: str = "", fields: str = ""
    ) -> tuple[list[Object], str]:
        """Every object, and the version from which to watch."""
        items: list[Object] = []
        query = {"labelSelector": selector, "fieldSelector": fields, "limit": str(PAGE)}
        while True:
            page = await self._call("GET", self._path(resource), None, **query)
            items += page["items"]
            if not (more := page["metadata"].get("continue")):
                return items, page["metadata"]["resourceVersion"]
            query["continue"] = more

    async def watch(
        self, resource: ApiResource, selector: str, version: str, seconds: int
    ) -> AsyncGenerator[tuple[str, Object]]:
        """Yield events until the server ends the watch. If it is late to do so, the connection is dead."""
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "labelSelector": selector,
            "resourceVersion": version,
            "timeoutSeconds": str(seconds),
        }
        timeout = seconds + min(self._timeout, seconds / 4 + 0.5)
        async with self._request("GET", self._path(resource), None, query, timeout) as response:
            async for line in response.content:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"].get("code", 0), event["object"].get("message", ""))
                yield event["type"], event["object"]

    async def schemas(self, api_version: str) -> dict[str, Object]:
        """The installed schema of each kind. Any account may read these, unlike the CRDs themselves."""
        document = await self._call("GET", f"/openapi/v3/apis/{api_version}")
        return {
            served["kind"]: schema
            for schema in document["components"]["schemas"].values()
            for served in schema.get("x-kubernetes-group-version-kind", ())
        }

    async def allows(self, resource: ApiResource, verb: str, part: str = "") -> bool:
        """Whether these credentials may use the verb. Any account can ask, and nothing is stored."""
        asked = {
            "namespace": self.namespace,
            "group": resource.api_version.rpartition("/")[0],
            "resource": resource.plural,
            "subresource": part,
            "verb": verb,
        }
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        review = await self._call("POST", path, {"spec": {"resourceAttributes": asked}})
        return bool(review["status"]["allowed"])

    def explain(self, resource: ApiResource, error: ApiError) -> SetupError:
        remedy = {
            401: "Renew the credentials.",
            403: "Grant the Role in docs/kubernetes.md.",
            404: "Install the CRDs, or set AGENT_API_GROUP to the group of those installed.",
        }.get(error.status, "Check KUBECONFIG and the network.")
        where = f'{resource.plural} ({resource.api_version}) in namespace "{self.namespace}"'
        return SetupError(f"Cannot list {where}: {str(error).rstrip('.')}. {remedy}")

    def _path(self, resource: ApiResource) -> str:
        root = "apis" if "/" in resource.api_version else "api"
        return f"/{root}/{resource.api_version}/namespaces/{self.namespace}/{resource.plural}"

    async def _call_named(
        self, method: str, resource: ApiResource, name: str, body: Object | None = None, part: str = ""
    ) -> Object | None:
        # No object has such a name, and the server would read it as another path, even if escaped.
        if not NAME.fullmatch(name):
            return None
        return await self._call_unless(404, method, f"{self._path(resource)}/{name}{part}", body)

    async def _call_unless(
        self, expected: int, method: str, path: str, body: Object | None = None, **query: str
    ) -> Object | None:
        try:
            return await self._call(method, path, body, **query)
        except ApiError as error:
            if error.status == expected:
                return None
            raise

    async def _call(self, method: str, path: str, body: Object | None = None, **query: str) -> Object:
        async with self._request(method, path, body, query, self._timeout) as response:
            answer: Object = json.loads(await response.read())
            return answer

    @asynccontextmanager
    async def _request(
        self, method: str, path: str, body: Object | None, query: dict[str, str], seconds: float
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        server = self._credentials.configuration
        try:
            headers = dict(await self._headers())
        except OSError as error:
            cause = f"within {self._timeout:g} s" if isinstance(error, TimeoutError) else f"({error})"
            raise ApiError(0, f"the token could not be renewed {cause}") from None
        try:
            if method == "PATCH":
                headers["Content-Type"] = "application/merge-patch+json"
            async with self._session.request(
                method,
                server.host + path,
                params=query,
                json=body,
                headers=headers,
                ssl=self._credentials.tls,
                server_hostname=server.tls_server_name,
                proxy=server.proxy,
                timeout=aiohttp.ClientTimeout(total=seconds),
            ) as response:
                if not response.ok:
                    is_status = response.content_type == "application/json"
                    message = (await response.json()).get("message") if is_status else None
                    raise ApiError(response.status, message or f"{response.status} {response.reason}")
                yield response
        except TimeoutError:
            raise ApiError(0, f"no answer from {server.host} within {seconds:g} s") from None
        except (aiohttp.ClientError, OSError, json.JSONDecodeError) as error:
            raise ApiError(0, f"no answer from {server.host}: {error}") from None


@asynccontextmanager
async def open_api(settings: ClusterSettings) -> AsyncIterator[Api]:
    try:
        credentials = await SharedCall(partial(find_credentials, settings), LOGIN_SECONDS)()
    except TimeoutError:
        raise SetupError(f"The plugin in KUBECONFIG gave no credentials within {LOGIN_SECONDS} s.") from None
    # aiohttp reads lines of up to twice its buffer.
    async with aiohttp.ClientSession(read_bufsize=MAX_EVENT_BYTES // 2) as session:
        yield Api(session, credentials, settings.agent_cluster_timeout_seconds)
