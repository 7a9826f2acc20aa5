# A head, a worker with this machine's GPUs, and an MLflow server. See docs/clusters.md.
name: evalcluster

x-node: &node
  image: evalcluster:0.2.0
  init: true
  restart: unless-stopped
  shm_size: 16gb
  environment:
    RAY_AUTH_MODE: token
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it to a long random text}
    HF_TOKEN: ${HF_TOKEN:-}
    MLFLOW_TRACKING_URI: http://mlflow:5000

services:
  head:
    <<: *node
    build:
      context: ..
      dockerfile: docker/Dockerfile
    command: ray start --head --block --num-cpus=0 --num-gpus=0 --dashboard-host=0.0.0.0
    networks: [default, tracking]
    ports:
      - 127.0.0.1:8265:8265
    volumes:
      - results:/results
      - cache:/home/evalcluster/.cache

  worker:
    <<: *node
    command: ray start --block --address=head:6379
    depends_on: [head]
    volumes:
      - cache:/home/evalcluster/.cache
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

  # It has no login, so only the head and this machine's loopback can reach it.
  mlflow:
    image: evalcluster:0.2.0
    init: true
    restart: unless-stopped
    networks: [tracking]
    ports:
      - 127.0.0.1:5000:5000
    command: >
      mlflow server --host 0.0.0.0 --allowed-hosts mlflow:5000,127.0.0.1:5000,localhost:5000
      --backend-store-uri sqlite:////results/mlflow.db
      --artifacts-destination /results/mlartifacts
    volumes:
      - results:/results

networks:
  tracking:

volumes:
  results:
  cache:
