# A Ray cluster on machines that you reach by SSH, which all mount /shared. See docs/cluster.md.
# Set the addresses and the user, then: ray up cluster/launcher.yaml
cluster_name: ppiscale
auth_mode: token # `ray up` draws one, and copies it to every node

provider:
  type: local
  head_ip: head.example.org
  worker_ips: [node1.example.org, node2.example.org]
auth:
  ssh_user: your-name

# A clone of ppiscale in which `./dev --help` has made .venv.
setup_commands:
  - test -x /shared/ppiscale/.venv/bin/ppiscale

# Jobs inherit this environment. Export MLFLOW_TRACKING_URI here too, if you have a server.
head_start_ray_commands:
  - &stop /shared/ppiscale/.venv/bin/ray stop
  - >-
    cd /shared/ppiscale && . .venv/bin/activate && export PPISCALE_RUNS=/shared/runs &&
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - *stop
  - >-
    cd /shared/ppiscale && . .venv/bin/activate &&
    ray start --address="$RAY_HEAD_IP:6379" --disable-usage-stats
