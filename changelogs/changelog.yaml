---
ancestor: null
releases:
  0.1.0:
    changes:
      release_summary: The first release.
    release_date: '2026-12-25'
  0.2.0:
    changes:
      breaking_changes:
        - On OpenPBS, a periodic hook replaces the ``execjob_end`` hook. Run ``setup``
          again to make the change.
      bugfixes:
        - '"Won back" counts only the memory that a kill really frees.'
        - A blank extra variable, as from an AWX survey, no longer hides the inventory's
          value.
        - A hook that cannot start, as when its Python has gone, no longer drains
          the node or costs the job.
        - A job that one node still runs is protected on all nodes. Stale job lists
          are refused, and wrong clocks can only spare.
        - A node returns after ``scontrol reboot``, after a slow power cycle, and
          after Torque has downed it for a refused job. A drained node that is off
          or silent fails the run.
        - A node that reboots or goes silent before the kill is not drained.
        - A process that has an ended job's id is spared while a person is connected
          to it over ssh, also without a terminal.
        - A slow syslog no longer delays a kill, and a node's memory no longer grows
          while a survivor lives.
        - A sweep does not lift a drain that somebody asked ``node_state`` for, or
          count it against the cap.
        - Another user's ended job no longer condemns a process that its own user's
          live job could have started.
        - Evidence that could not be read now spares a process. So does a ``reaper_spare``
          rule that cannot be decided.
        - On OpenPBS, a job that the prolog check had refused ran to its end 20 times
          and was then held. It now runs once. Run ``setup`` again to get the new
          hook.
        - On OpenPBS, each vnode keeps its own state and comment.
        - On PBS, the file of a job that the server knows as finished no longer protects
          its processes, and is reported.
        - On Torque, the epilog no longer stalls pbs_mom. The prolog check refuses
          a job only on a PBS node that it could take offline, and never on a Torque
          sister.
        - Removing the hooks breaks no script that calls them.
        - Residue stays if a live process names it, an overlay uses it, or a live,
          waiting or requeued job may need it.
        - The AWX example no longer erases the variables of groups and hosts at each
          sync, and its surveys have no defaults that outrank the inventory. Run the
          playbook ``awx`` once to mend what the earlier example made.
        - The check of ssh tagging works with ``Match LocalPort`` and OpenSSH 10.4.
        - Uids of 2^31 or more, ``RESV_DEL_HOLD`` jobs and OpenPBS's array parents
          no longer stop or block a sweep.
        - What a live job starts over ssh from an ended job's tmux, screen or other
          server is no longer killed on the other node. With ssh tagging, run ``setup``
          again.
      major_changes:
        - A service of an ended job stays whole, on all its nodes, while a live job
          on any node is its client or polls it.
        - Docker and podman containers and systemd user units are judged whole, and
          stopped through their managers.
        - Every output says what remains on a node, what it holds, and why. ``reaper_overrule``
          ends a spared service.
        - 'Every run reports residue: shared memory, System V objects, scratch paths
          and cgroups. ``reaper_remove_residue`` removes it. A node that has some
          is ``noted``.'
        - The proof ``allocation`` ties a process without job variables to an ended
          job, by when it began and where it came from. It asks ``sacct``, or OpenPBS's
          job history, about older jobs.
        - '``cleanup`` keeps a history. The playbook ``history`` looks things up in
          it, and writes a page that you can search.'
        - '``reaper_notify`` and ``reaper_notify_owners`` send notices to admins and
          to jobs'' owners, through Apprise.'
        - '``setup`` installs the command ``hpcops-reaper`` on the nodes. ``status``,
          ``explain`` and ``log`` show what is there and why, and ``cleanup`` lets
          a node clean itself.'
      minor_changes:
        - A cleanup that has a history names the ``reaper_spare`` rules and audit-only
          hosts that the last one had and it lacks.
        - A cleanup whose caller may not drain stops before it kills. Root needs no
          sudo.
        - A leftover that something starts again makes its node ``kill_failed``, and
          the report names what started it.
        - A node that a person has drained or downed is reported as held, and does
          not fail the run. Slurm's own drains are listed too.
        - A run warns or refuses if ansible-core lacks something that it uses.
        - An audit of up to 8 nodes shows who holds their GPUs and memory. GPU figures
          come from the driver where it answers.
        - ClusterShell takes its login from wherever Ansible does, and tries a lost
          gateway's nodes through another. Ansible's recap then names only the first
          host and those that need a person.
        - Dirty nodes share one grace, and long steps show their progress. A kill
          that has begun goes on after Ctrl-C.
        - Every limit that a run reaches is named in its output.
        - Items of ``reaper_spare`` and ``reaper_keep_residue`` may have ``until``
          and ``reason``.
        - Nodes may share ``/etc/slurm`` and ``/usr/local/sbin``. ``setup`` changes
          only the nodes that it runs on.
        - Reports and the history name array tasks, such as ``4711_2``. The history's
          page searches 100,000 events.
        - Reports name the proof and all vetoes for each process.
        - Slurm nodes in no partition are listed. A host is also matched to its node
          by the name that it reports.
        - 'The hooks cost less: they share one copy of the code, which root keeps
          compiled under ``/run``. ClusterShell sends no code to a node that has it.'
        - The playbook ``awx`` sets AWX up, and keeps what an operator has changed.
          Its workflow says what is to be approved, and asks only when there is something.
        - The report page lists what needs a person, searches everything, and fits
          a phone. There are more metrics, and example alert rules.
        - Variables are templated for each host, and may be given to a later role
          or block.
        - '``job_process_info`` takes ``fields``, ``job_process_kill`` takes ``ticket``
          and ``wait``, and ``job_info`` takes ``ended``.'
        - '``job_process_kill`` on its own spares a server that has a client on another
          host.'
        - '``reaper_drain_on`` takes ``gpu_held``.'
        - '``reaper_hooks=report`` pilots the hooks, and ``reaper_image_root`` installs
          them in an image. Sweeps name the nodes whose hooks are missing or stale.'
        - '``reaper_limit`` takes a hostlist. Each stage has its name as a tag. With
          ``serial``, the batches make one report.'
        - '``reaper_return_check`` must pass before a node returns. ``reaper_reboot``
          reboots idle nodes that have survivors, and powers up drained nodes that
          are off.'
        - '``setup`` keeps ssh tagging and the hooks'' directories unless told otherwise,
          and refuses variables that narrow a run.'
        - '``setup`` supports ``--diff``, prints slurm.conf''s lines with your own
          values, fits the hooks inside Slurm''s timeouts, and checks the operator
          grant on PBS.'
      release_summary: '**More is now killed by default:** also what an ended job
        started over ssh.

        ``reaper_kill_by_allocation=false`` turns that off. Read ``docs/upgrading.md``
        before the first cleanup.


        This release also adds containers, residue, a history, notices and a command
        on the nodes.

        Two earlier commits call themselves 0.1.0. The later one, d31e048, already
        has some of what is listed here.

        '
    fragments:
      - 0.2.0-drains.yml
      - 0.2.0-hooks.yml
      - 0.2.0-runs.yml
      - 0.2.0-summary.yml
      - 0.2.0-verdicts.yml
    modules:
      - description: Look up what the sweeps and the hooks have done
        name: history_info
        namespace: ''
      - description: Write to the history, for the collection's roles
        name: history_update
        namespace: ''
      - description: List what users have left on a node besides processes
        name: job_residue_info
        namespace: ''
      - description: Remove what ended jobs left on a node besides processes
        name: job_residue_remove
        namespace: ''
      - description: Run a health check on a node, with a deadline
        name: node_check
        namespace: ''
      - description: Reboot idle nodes that this collection drained for survivors
        name: node_reboot
        namespace: ''
    objects:
      role:
        - description: Set AWX up for scheduled cleanups
          name: awx
          namespace: null
        - description: Audit or clean the play's hosts, from the scan to the report
          name: sweep
          namespace: null
    plugins:
      callback:
        - description: Print only a run's summary, warnings and errors
          name: summary
          namespace: null
    release_date: '2026-12-31'
