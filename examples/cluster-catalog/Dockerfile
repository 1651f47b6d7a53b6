# From the repository's root, once the service's own image is built:
#   docker build -f examples/cluster-catalog/Dockerfile --target port-opener -t port-opener:0.1.0 examples
#   docker build -f examples/cluster-catalog/Dockerfile --target open-port -t open-port:0.1.0 examples
#
# A Job's input arrives as its arguments, so each image needs an ENTRYPOINT of its own.
# examples/pod-agent/Dockerfile builds a smaller port-opener, without the service.

ARG BASE=agent-orchestrator:0.1.0

FROM $BASE AS port-opener
COPY pod-agent/agent.py /app/
ENTRYPOINT ["tini", "--", "python", "/app/agent.py"]

FROM $BASE AS open-port
COPY cluster-catalog/open_port.py /app/
ENTRYPOINT ["tini", "--", "python", "/app/open_port.py"]
