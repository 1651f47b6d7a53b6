"""A stand-in for Temporal Cloud's front door, before a real server: TLS, an API key, and its permissions.

The key may write to one namespace. The calls are from the permissions reference in Temporal's documentation,
less many that the service has no use for, which are refused here too.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

import grpc
import trustme

from scripts.process import free_port

SERVICE = "/temporal.api.workflowservice.v1.WorkflowService/"
API_KEY = "key-of-temporal-cloud"
NAMESPACE = "default"
IN_THE_NAMESPACE = """
    CountWorkflowExecutions DescribeNamespace DescribeTaskQueue DescribeWorkflowExecution
    GetWorkflowExecutionHistory ListWorkflowExecutions PollActivityTaskQueue PollNexusTaskQueue
    PollWorkflowTaskQueue QueryWorkflow RecordActivityTaskHeartbeat RecordWorkerHeartbeat
    ResetStickyTaskQueue RespondActivityTaskCanceled RespondActivityTaskCompleted RespondActivityTaskFailed
    RespondQueryTaskCompleted RespondWorkflowTaskCompleted RespondWorkflowTaskFailed ShutdownWorker
    SignalWithStartWorkflowExecution SignalWorkflowExecution StartWorkflowExecution
"""


class TemporalCloud(grpc.GenericRpcHandler):
    def __init__(self, address: str, folder: Path, authority: trustme.CA | None = None):
        self.refused: set[str] = set()
        """The names of the calls that were refused."""
        self._upstream = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
        self._server = grpc.server(ThreadPoolExecutor(64), [self])
        authority, listening = authority or trustme.CA(), f"127.0.0.1:{free_port()}"
        authority.cert_pem.write_to_path(folder / "cloud-ca.pem")
        ours = authority.issue_cert("127.0.0.1")
        pair = ours.private_key_pem.bytes(), ours.cert_chain_pems[0].bytes()
        self._server.add_secure_port(listening, grpc.ssl_server_credentials([pair]))
        self.settings = {
            "TEMPORAL_ADDRESS": listening,
            "TEMPORAL_API_KEY": API_KEY,
            "TEMPORAL_TLS_SERVER_CA_CERT_PATH": str(folder / "cloud-ca.pem"),
        }

    def __enter__(self) -> Self:
        self._server.start()
        return self

    def __exit__(self, *_) -> None:
        self._server.stop(0).wait()
        self._upstream.close()

    def service(self, call):
        return grpc.unary_unary_rpc_method_handler(lambda *given: self._handle(call.method, *given))

    def _handle(self, method: str, request: bytes, context: grpc.ServicerContext) -> bytes:
        headers, name = dict(context.invocation_metadata()), method.removeprefix(SERVICE)
        if headers.get("authorization") != f"Bearer {API_KEY}":
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "Jwt is missing or invalid")
        in_namespace = name in IN_THE_NAMESPACE.split() and headers.get("temporal-namespace") == NAMESPACE
        if not (in_namespace or name == "GetSystemInfo"):
            self.refused.add(method.rpartition("/")[2])
            context.abort(grpc.StatusCode.PERMISSION_DENIED, "Request unauthorized.")
        passed = [(key, value) for key, value in headers.items() if key.startswith(("client-", "temporal-"))]
        answer = self._upstream.unary_unary(method).future(request, min(context.time_remaining(), 70), passed)
        context.add_callback(answer.cancel)
        try:
            return answer.result()
        except grpc.FutureCancelledError:
            context.abort(grpc.StatusCode.CANCELLED, "")
        except grpc.RpcError as error:
            context.set_trailing_metadata(error.trailing_metadata() or ())
            context.abort(error.code(), error.details())
