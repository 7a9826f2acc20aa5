# From the repository's root: docker build --file docker/Dockerfile --tag evalcluster:0.2.0 .
FROM vllm/vllm-openai:v0.32.0

# KubeRay's health checks call wget.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md /opt/evalcluster/
COPY conf /opt/evalcluster/conf
COPY evalcluster /opt/evalcluster/evalcluster
# Asking for vLLM again keeps the versions that it needs. Ray's is the one in jobs/rayjob.yaml.
RUN uv pip install --system --no-cache --compile-bytecode \
        "/opt/evalcluster[vllm,train]" ray==2.61.0 \
    && useradd --create-home --uid 10001 evalcluster \
    && install --directory --owner=evalcluster /results /home/evalcluster/.cache

USER 10001
# Without this file, Ray's head queries cloud metadata addresses.
RUN echo '{}' >/home/evalcluster/ray_bootstrap_config.yaml
ENV HOME=/home/evalcluster RAY_USAGE_STATS_ENABLED=0 MLFLOW_DISABLE_TELEMETRY=true
WORKDIR /results
ENTRYPOINT []
CMD ["evalcluster", "--help"]
