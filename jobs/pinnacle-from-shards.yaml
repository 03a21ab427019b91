# CAZI-MBN on the shards of pinnacle-shard.yaml, with an actor for each shard and two workers under ZeRO 3.
command: train
edges: ${PPISCALE_RUNS:-runs}/pinnacle-shards
out: ${PPISCALE_RUNS:-runs}/pinnacle-from-shards
model: cazi
workers: 2
set:
  engine.zero: 3
