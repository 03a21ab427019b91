# From the repository's root:
#   docker build -f docker/Dockerfile --target cpu -t ppiscale:cpu .
#   docker build -f docker/Dockerfile --target cuda -t ppiscale:cuda .
# Versions come from PIP_CONSTRAINT, and Debian keeps only one of each package.
# hadolint global ignore=DL3008,DL3013

FROM python:3.14-slim-trixie AS base
# Edlib is built from source, Triton compiles its launchers on first use, and KubeRay probes a pod with wget.
RUN apt-get update && apt-get install -y --no-install-recommends g++ libgomp1 wget && rm -rf /var/lib/apt/lists/*
# With USER and HOME set, the image also runs under the id of whoever owns a mounted folder.
ENV DS_BUILD_OPS=0 PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/opt/ppiscale/constraints.txt USER=ppiscale HOME=/tmp \
    RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 MLFLOW_DISABLE_TELEMETRY=true \
    PPISCALE_HOME=/shared/home PPISCALE_RUNS=/shared/runs
RUN useradd --uid 1000 --home-dir /tmp --no-create-home ppiscale && install -d -o ppiscale /shared
WORKDIR /opt/ppiscale
COPY constraints.txt ./

FROM base AS cuda
# PyPI's build of PyTorch brings CUDA's libraries. The host needs NVIDIA's driver and Container Toolkit.
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN pip install torch
COPY . .
RUN pip install . psycopg2-binary
USER 1000
CMD ["ppiscale", "--help"]

FROM base AS cpu
RUN pip install --no-deps --index-url https://download.pytorch.org/whl/cpu torch
COPY . .
RUN pip install . psycopg2-binary
USER 1000
CMD ["ppiscale", "--help"]
