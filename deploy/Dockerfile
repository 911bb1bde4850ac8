# Build from the root of the checkout:  docker build -f deploy/Dockerfile -t gcnsched .
# BASE is any Debian 12 that has Python 3.11 with its headers and venv.
ARG BASE=python:3.11-slim-bookworm
FROM ${BASE} AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev \
    && python3 -m venv /opt/gcnsched
WORKDIR /src
COPY requirements.lock ./
RUN /opt/gcnsched/bin/pip install --no-cache-dir --requirement requirements.lock
COPY pyproject.toml setup.py README.md ./
COPY scheduler_core scheduler_core
COPY gcnsched_triton gcnsched_triton
COPY worker worker
COPY submit submit
# The package installs even when its core fails to compile; an image must not.
RUN /opt/gcnsched/bin/pip install --no-cache-dir --no-deps . \
    && /opt/gcnsched/bin/python -P -c "import scheduler_core; assert scheduler_core.COMPILED"

FROM ${BASE}
# llc-22 serves runs with --verify. All others use the LLVM inside llvmlite.
# Celery needs the time zones.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends llvm-22 tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 gcnsched
COPY --from=build /opt/gcnsched /opt/gcnsched
ENV PATH=/opt/gcnsched/bin:$PATH GCNSCHED_PLUGIN_DIR=/opt/gcnsched/plugins
# A container's files are read-only, so the plug-in is built now, and its build tools then go.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends llvm-22-dev g++ \
    && printf 'gcnsched-schedules 1\nend\n' > /tmp/empty \
    && gcnsched flags /tmp/empty --compiler llc-22 \
    && apt-get purge --yes --autoremove llvm-22-dev g++ \
    && rm -rf /var/lib/apt/lists/* /tmp/empty
USER 10001
ENTRYPOINT ["gcnsched"]
CMD ["worker"]
