# PINNACLE as shards, for pinnacle-from-shards.yaml. FEATURES is the output of `ppiscale embed`, by gene symbol.
command: shard
edges: ${EDGES:-pinnacle}
features: ${FEATURES:-features.parquet}
out: ${PPISCALE_RUNS:-runs}/pinnacle-shards
