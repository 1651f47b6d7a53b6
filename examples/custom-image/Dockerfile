# The service with a team's own catalog and Python packages. From the repository's root, after `make image`:
#   docker build -t my-orchestrator:1 examples/custom-image

ARG BASE=agent-orchestrator:0.1.0
FROM $BASE

USER 0
COPY requirements.txt /app/
# With the constraints, a package that needs another version of one of the service's fails the build.
RUN pip install --no-cache-dir --constraint /opt/venv/constraints.txt --requirement /app/requirements.txt \
    && pip check
COPY catalog /app/catalog
RUN chmod -R a+rX /app
USER 10001:10001

ENV AGENT_CATALOG=/app/catalog
# A mistake in a manifest, or a package that a tool lacks, fails the build too.
RUN orchestrator check
