"""Networks too large for one process: how they are prepared, stored and sampled. Nothing here imports Ray."""
