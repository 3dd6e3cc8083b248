# From the repository's root:  docker build -f deploy/Dockerfile -t distindex .
# The wheels of torch and FAISS bring CUDA with them, so the host needs only NVIDIA's driver.
FROM python:3.12-slim

# Ray's cluster launcher copies files with rsync, and KubeRay probes health with wget.
RUN apt-get update \
    && apt-get install -y --no-install-recommends rsync wget \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md LICENSE /src/
COPY configs /src/configs
COPY distindex /src/distindex
RUN pip install --no-cache-dir /src && rm -rf /src

ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility RAY_USAGE_STATS_ENABLED=0
CMD ["distindex", "--help"]
