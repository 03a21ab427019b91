# CAZI-MBN's distillation, judged on pairs with a new entity. All trials share one teacher.
#   ppiscale sweep tuning/cazi-student.yaml --out search --edges edges.tsv --sequences proteins.fasta
train:
  edges: trrust
  model: cazi
space:
  cazi.distillation_weight: {low: 0.01, high: 10, log: true}
  cazi.student_rate: {low: 0.0005, high: 0.02, log: true}
  cazi.blur: {low: 0.1, high: 1.5}
metric: with_new_end.auprc
trials: 20
