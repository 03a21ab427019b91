# CAZI-MBN's loss weights, experts and distillation on TRRUST, for at most two hours.
command: sweep
spec: tuning/cazi.yaml
out: ${PPISCALE_RUNS:-runs}/sweep-cazi
set:
  trials: 100
  minutes: 120
  seeds: 3
