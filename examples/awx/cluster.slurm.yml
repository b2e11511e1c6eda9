---
# The credential of configure.yml supplies the login node, its user and its key.
plugin: hpcops.reaper.slurm
