---
major_changes:
  - >-
    ``setup`` installs the command ``hpcops-reaper`` on the nodes. ``status``, ``explain`` and ``log`` show what is
    there and why, and ``cleanup`` lets a node clean itself.
breaking_changes:
  - >-
    On OpenPBS, a periodic hook replaces the ``execjob_end`` hook. Run ``setup`` again to make the change.
minor_changes:
  - >-
    The hooks cost less: they share one copy of the code, which root keeps compiled under ``/run``. ClusterShell sends
    no code to a node that has it.
  - >-
    ``reaper_hooks=report`` pilots the hooks, and ``reaper_image_root`` installs them in an image. Sweeps name the
    nodes whose hooks are missing or stale.
  - >-
    Nodes may share ``/etc/slurm`` and ``/usr/local/sbin``. ``setup`` changes only the nodes that it runs on.
  - >-
    ``setup`` supports ``--diff``, prints slurm.conf's lines with your own values, fits the hooks inside Slurm's
    timeouts, and checks the operator grant on PBS.
  - >-
    ``setup`` keeps ssh tagging and the hooks' directories unless told otherwise, and refuses variables that narrow a
    run.
bugfixes:
  - >-
    On OpenPBS, a job that the prolog check had refused ran to its end 20 times and was then held. It now runs once.
    Run ``setup`` again to get the new hook.
  - >-
    A hook that cannot start, as when its Python has gone, no longer drains the node or costs the job.
  - >-
    On PBS, the file of a job that the server knows as finished no longer protects its processes, and is reported.
  - >-
    On Torque, the epilog no longer stalls pbs_mom. The prolog check refuses a job only on a PBS node that it could
    take offline, and never on a Torque sister.
  - >-
    Removing the hooks breaks no script that calls them.
  - >-
    A slow syslog no longer delays a kill, and a node's memory no longer grows while a survivor lives.
  - >-
    The check of ssh tagging works with ``Match LocalPort`` and OpenSSH 10.4.
