---
minor_changes:
  - >-
    ``reaper_return_check`` must pass before a node returns. ``reaper_reboot`` reboots idle nodes that have survivors,
    and powers up drained nodes that are off.
  - >-
    ``reaper_drain_on`` takes ``gpu_held``.
  - >-
    A node that a person has drained or downed is reported as held, and does not fail the run. Slurm's own drains are
    listed too.
  - >-
    A cleanup whose caller may not drain stops before it kills. Root needs no sudo.
bugfixes:
  - >-
    A node returns after ``scontrol reboot``, after a slow power cycle, and after Torque has downed it for a refused
    job. A drained node that is off or silent fails the run.
  - >-
    A sweep does not lift a drain that somebody asked ``node_state`` for, or count it against the cap.
  - >-
    A node that reboots or goes silent before the kill is not drained.
  - >-
    On OpenPBS, each vnode keeps its own state and comment.
