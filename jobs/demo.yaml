# Shows that a cluster can train, write to its shared folder and reach MLflow. Needs no download.
command: demo
out: ${PPISCALE_RUNS:-runs}/demo
