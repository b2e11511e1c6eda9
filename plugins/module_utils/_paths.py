"""Places on a node that a cleanup looks at on every run. It should not have to import the code that writes there."""

OWN = "/etc/hpcops-reaper"
OWN_COMMAND = f"{OWN}/hpcops-reaper"
INSTALLATION = f"{OWN}/hooks"
LOG = "/var/log/hpcops-reaper"
OWN_DRAIN = f"{LOG}/drained"
