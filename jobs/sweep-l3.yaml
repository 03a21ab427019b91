# L3-PPI's K, gamma and loss weight, on every core or GPU of the cluster.
command: sweep
spec: tuning/l3.yaml
register: shs27k-l3
out: ${PPISCALE_RUNS:-runs}/sweep-l3
