# L3-PPI on the seven interaction types of SHS27k, with its paper's 60/20/20 split.
command: train
edges: shs27k
model: l3
task: type
split: bfs
register: shs27k-l3
out: ${PPISCALE_RUNS:-runs}/train-l3
set:
  holdout.val: 0.2
  holdout.test: 0.2
