# The agent with the SDK alone. From the repository's root:
#   docker build -f examples/pod-agent/Dockerfile -t port-opener:0.1.0 .

ARG BASE=python:3.11-slim
FROM $BASE

# tini passes SIGTERM on, which Python would ignore as a container's first process.
RUN apt-get update && apt-get install --yes --no-install-recommends tini && rm -rf /var/lib/apt/lists/*
COPY requirements.txt /src/
COPY bridge /src/bridge
RUN python3 -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --constraint /src/requirements.txt /src/bridge
COPY examples/pod-agent/agent.py /app/
RUN chmod -R a+rX /app /opt/venv

# A number, so that the cluster can tell that it is not root.
USER 10001:10001
# A Job's input arrives as its arguments, so the program is the ENTRYPOINT.
ENTRYPOINT ["tini", "-s", "--", "/opt/venv/bin/python", "-u", "/app/agent.py"]
