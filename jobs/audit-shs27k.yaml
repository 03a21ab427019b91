# What degree and topology alone achieve on SHS27k.
command: audit
edges: shs27k
seeds: 42-51
out: ${PPISCALE_RUNS:-runs}/audit-shs27k
