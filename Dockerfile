# The chart's image. `make image` builds it; see docs/image.md.

ARG BASE=python:3.11-slim

FROM $BASE AS build
USER 0
RUN python3 -m venv /opt/venv
WORKDIR /src
COPY pyproject.toml requirements.txt README.md LICENSE ./
COPY bridge bridge
COPY engines engines
COPY orchestrator orchestrator
ARG EXTRAS=all
# constraints.txt is for images that add packages. The files are opened to every uid, whatever the checkout's umask.
RUN /opt/venv/bin/pip install --no-cache-dir --constraint requirements.txt ".${EXTRAS:+[$EXTRAS]}" \
    && /opt/venv/bin/pip list --format freeze --exclude pip --exclude setuptools > /opt/venv/constraints.txt \
    && chmod -R a+rX /opt/venv

FROM $BASE
USER 0
# tini passes signals on, and reaps the detached processes of command tools.
RUN command -v tini || { \
        apt-get update && apt-get install --yes --no-install-recommends tini && rm -rf /var/lib/apt/lists/*; \
    }
# A uid that the cluster assigns is in group 0.
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp orchestrator \
    && install --directory --owner orchestrator --group 0 --mode 775 /data
# A base may ship the standard library without bytecode, which a read-only pod could never cache.
# Python's own tests have files that are wrong on purpose.
RUN python3 -m compileall -q -x '/(tests?|site-packages)/' \
    "$(python3 -c 'import os; print(os.path.dirname(os.__file__))')"
COPY --from=build /opt/venv /opt/venv
# tini is not the first process in a pod whose containers share their processes.
ENV TINI_SUBREAPER=1
ENV PATH=/opt/venv/bin:$PATH \
    HOME=/tmp \
    PYTHONUNBUFFERED=1 \
    AGENT_HTTP_HOST=0.0.0.0 \
    AGENT_DATA_DIR=/data
USER 10001:10001
EXPOSE 8081
ENTRYPOINT ["tini", "--"]
CMD ["orchestrator", "serve"]
