# Ray, MLflow on PostgreSQL, and an S3-compatible store, on one machine. See docs/cluster.md.
#   docker/make-env && docker compose -f docker/compose.yaml up --build --detach
name: ppiscale

x-ppiscale: &ppiscale
  build: {context: .., dockerfile: docker/Dockerfile, target: cpu}
  user: ${OWNER:?run docker/make-env first}
  volumes: [./shared:/shared]
  init: true

x-store-keys: &store-keys
  AWS_ACCESS_KEY_ID: ${STORE_ACCESS_KEY:?run docker/make-env first}
  AWS_SECRET_ACCESS_KEY: ${STORE_SECRET_KEY:?run docker/make-env first}

x-ray: &ray
  <<: *ppiscale
  restart: unless-stopped
  shm_size: 3gb
  environment: &ray-environment
    <<: *store-keys
    AWS_ENDPOINT_URL: http://store:8333
    AWS_REGION: us-east-1
    AWS_EC2_METADATA_DISABLED: "true"
    HF_HOME: /shared/home/huggingface
    MLFLOW_TRACKING_URI: http://mlflow:5000
    RAY_AUTH_MODE: token
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?run docker/make-env first}

services:
  head:
    <<: *ray
    command: >-
      ray start --head --block --port=6379 --dashboard-host=0.0.0.0 --num-cpus=0 --object-store-memory=2000000000
    ports: [127.0.0.1:8265:8265]
    healthcheck:
      test: [CMD, ray, health-check, --address=127.0.0.1:6379]
      start_period: 2m
    depends_on:
      mlflow: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}

  worker: &worker
    <<: *ray
    command: ray start --block --address=head:6379 --object-store-memory=2000000000
    depends_on:
      head: {condition: service_healthy}

  gpu-worker: # with --profile gpu
    <<: *worker
    profiles: [gpu]
    build: {context: .., dockerfile: docker/Dockerfile, target: cuda}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

  mlflow:
    <<: *ppiscale
    restart: unless-stopped
    command: >-
      mlflow server --host=0.0.0.0 --port=5000 --workers=2 --artifacts-destination=/shared/mlflow
      --allowed-hosts=mlflow:5000,localhost:5000,127.0.0.1:5000
    environment:
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://mlflow:${POSTGRES_PASSWORD:?run docker/make-env first}@postgres/mlflow
    networks: [default, database]
    ports: [127.0.0.1:5000:5000]
    healthcheck:
      test: [CMD, wget, --quiet, --output-document=-, http://127.0.0.1:5000/health]
      start_period: 2m
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run docker/make-env first}
    networks: [database]
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
      interval: 5s
      start_period: 1m

  store:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only the S3 gateway asks for keys, so the rest of SeaweedFS stays on the container's loopback.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.peers=none -master.volumeSizeLimitMB=1024
      -volume.max=0 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    environment: *store-keys
    volumes: [store:/data]

  bucket: # makes s3://ppiscale, and ends
    <<: *ppiscale
    restart: on-failure:20
    environment: *ray-environment
    command:
      - python
      - -c
      - from pyarrow import fs; fs.FileSystem.from_uri("s3://ppiscale?allow_bucket_creation=true")[0].create_dir("ppiscale")
    depends_on: [store]

networks:
  database: {internal: true}

volumes:
  database:
  store:
