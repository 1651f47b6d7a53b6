"""Work that thousands of tests would each repeat, done once in a process. The product's code is unchanged."""

import functools
import os

import httpx._transports.default
import httpx2._transports.default

GO = {"GOGC": "500"}
"""For the servers that are written in Go. Their heaps are small, so by default they collect all the time."""


def share_certificates() -> None:
    """An HTTP client reads every trusted certificate as it is made, which takes longer than most tests."""
    for transports in (httpx._transports.default, httpx2._transports.default):
        transports.create_ssl_context = _shared(transports.create_ssl_context)


def _shared(create):
    @functools.cache
    def usual(trust_env, *_locations):
        return create(trust_env=trust_env)

    def create_ssl_context(verify=True, cert=None, trust_env=True):
        if verify is not True or cert:
            return create(verify=verify, cert=cert, trust_env=trust_env)
        return usual(trust_env, os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))

    return create_ssl_context
