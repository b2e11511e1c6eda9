---
# The credential "reaper inventory" supplies the login node, its user and its key.
plugin: hpcops.reaper.slurm
