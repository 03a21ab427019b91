# CAZI-MBN's loss weights, experts and distillation. Every trial trains a teacher; see cazi-student.yaml for less.
#   ppiscale sweep tuning/cazi.yaml --out search --edges edges.tsv --sequences proteins.fasta
train:
  edges: trrust
  model: cazi
space:
  cazi.discriminator_weight: {low: 0.01, high: 1, log: true}
  cazi.consensus_weight: {low: 0.01, high: 1, log: true}
  cazi.experts: [1, 2, 4, 8]
  cazi.distillation_weight: {low: 0.01, high: 10, log: true}
trials: 24
