---
major_changes:
  - >-
    ``cleanup`` keeps a history. The playbook ``history`` looks things up in it, and writes a page that you can
    search.
  - >-
    ``reaper_notify`` and ``reaper_notify_owners`` send notices to admins and to jobs' owners, through Apprise.
bugfixes:
  - >-
    A blank extra variable, as from an AWX survey, no longer hides the inventory's value.
  - >-
    The AWX example no longer erases the variables of groups and hosts at each sync, and its surveys have no defaults
    that outrank the inventory. Run the playbook ``awx`` once to mend what the earlier example made.
minor_changes:
  - >-
    The playbook ``awx`` sets AWX up, and keeps what an operator has changed. Its workflow says what is to be approved,
    and asks only when there is something.
  - >-
    A cleanup that has a history names the ``reaper_spare`` rules and audit-only hosts that the last one had and it lacks.
  - >-
    Reports and the history name array tasks, such as ``4711_2``. The history's page searches 100,000 events.
  - >-
    Every limit that a run reaches is named in its output.
  - >-
    The report page lists what needs a person, searches everything, and fits a phone. There are more metrics, and
    example alert rules.
  - >-
    ``reaper_limit`` takes a hostlist. Each stage has its name as a tag. With ``serial``, the batches make one report.
  - >-
    Variables are templated for each host, and may be given to a later role or block.
  - >-
    Dirty nodes share one grace, and long steps show their progress. A kill that has begun goes on after Ctrl-C.
  - >-
    ClusterShell takes its login from wherever Ansible does, and tries a lost gateway's nodes through another.
    Ansible's recap then names only the first host and those that need a person.
  - >-
    Slurm nodes in no partition are listed. A host is also matched to its node by the name that it reports.
  - >-
    ``job_process_info`` takes ``fields``, ``job_process_kill`` takes ``ticket`` and ``wait``, and ``job_info`` takes
    ``ended``.
  - >-
    A run warns or refuses if ansible-core lacks something that it uses.
