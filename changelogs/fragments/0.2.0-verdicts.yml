---
major_changes:
  - >-
    The proof ``allocation`` ties a process without job variables to an ended job, by when it began and where it came
    from. It asks ``sacct``, or OpenPBS's job history, about older jobs.
  - >-
    A service of an ended job stays whole, on all its nodes, while a live job on any node is its client or polls it.
  - >-
    Every output says what remains on a node, what it holds, and why. ``reaper_overrule`` ends a spared service.
  - >-
    Docker and podman containers and systemd user units are judged whole, and stopped through their managers.
  - >-
    Every run reports residue: shared memory, System V objects, scratch paths and cgroups. ``reaper_remove_residue``
    removes it. A node that has some is ``noted``.
minor_changes:
  - >-
    Reports name the proof and all vetoes for each process.
  - >-
    Items of ``reaper_spare`` and ``reaper_keep_residue`` may have ``until`` and ``reason``.
  - >-
    A leftover that something starts again makes its node ``kill_failed``, and the report names what started it.
  - >-
    An audit of up to 8 nodes shows who holds their GPUs and memory. GPU figures come from the driver where it
    answers.
  - >-
    ``job_process_kill`` on its own spares a server that has a client on another host.
bugfixes:
  - >-
    What a live job starts over ssh from an ended job's tmux, screen or other server is no longer killed on the other
    node. With ssh tagging, run ``setup`` again.
  - >-
    A process that has an ended job's id is spared while a person is connected to it over ssh, also without a terminal.
  - >-
    Evidence that could not be read now spares a process. So does a ``reaper_spare`` rule that cannot be decided.
  - >-
    A job that one node still runs is protected on all nodes. Stale job lists are refused, and wrong clocks can only
    spare.
  - >-
    Another user's ended job no longer condemns a process that its own user's live job could have started.
  - >-
    Residue stays if a live process names it, an overlay uses it, or a live, waiting or requeued job may need it.
  - >-
    Uids of 2^31 or more, ``RESV_DEL_HOLD`` jobs and OpenPBS's array parents no longer stop or block a sweep.
  - >-
    "Won back" counts only the memory that a kill really frees.
