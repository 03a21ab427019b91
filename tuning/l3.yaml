# L3-PPI's K, gamma and loss weight: the 36 points of its paper, on the seven interaction types of SHS27k.
#   ppiscale sweep tuning/l3.yaml --out search [--edges edges.tsv] [--features vectors.parquet]
train:
  edges: shs27k
  model: l3
  task: type
  split: random
  set:
    holdout.val: 0.2
    holdout.test: 0.2
space:
  l3.k: [4, 16, 64]
  l3.gamma: [1.5, 2, 3]
  l3.weight: [0.1, 0.3, 0.5, 0.7]
trials: 12
