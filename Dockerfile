# The chart's image: docker build -t agent-orchestrator:0.1.0 .

FROM python:3.11-slim AS build
RUN python -m venv /opt/venv
WORKDIR /src
COPY pyproject.toml requirements.txt README.md LICENSE ./
COPY bridge bridge
COPY engines engines
COPY orchestrator orchestrator
RUN /opt/venv/bin/pip install --no-cache-dir --constraint requirements.txt '.[all]'

FROM python:3.11-slim
# tini passes signals on, and reaps the detached processes of command tools.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /tmp orchestrator \
    && install --directory --owner orchestrator --group orchestrator /data
COPY --from=build /opt/venv /opt/venv
# The base image ships the standard library without bytecode, which a read-only pod could never cache.
RUN python -m compileall -q /usr/local/lib/python3.11
ENV PATH=/opt/venv/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    AGENT_HTTP_HOST=0.0.0.0 \
    AGENT_DATA_DIR=/data
USER 10001:10001
EXPOSE 8081
ENTRYPOINT ["tini", "--"]
CMD ["orchestrator", "serve"]
