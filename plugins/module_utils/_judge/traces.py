"""The traces that a scheduler leaves on a node. Each scheduler's file fills them in, so no other code names one."""

from typing import NamedTuple, Sequence, Tuple

from .._policy import Policy

# What a site's own variable may hold when no scheduler says more.
ANY_ID = r"[A-Za-z0-9][A-Za-z0-9_.+@\[\]-]*"


# tmux and screen set these in each pane. ssh tagging passes them on: TMUX and STY would confuse a tmux or screen there.
# Each starts an entry of an environment. tmux's run-shell has no pane, and sets only the last.
PANE_ENTRIES = ("TMUX_PANE=", "WINDOW=", "TERM_PROGRAM=tmux")
PANE_VARIABLES = tuple(each.partition("=")[0] for each in PANE_ENTRIES)


class Traces(NamedTuple):
    variables: Tuple[str, ...]  # hold the job's id
    id_form: str  # a value of another form is no job id
    daemon: str  # the name of root's process from which jobs descend
    daemon_title: str = ""  # a pattern over the daemon's command line; group 1 is the job
    cgroups: Tuple[str, ...] = ()  # patterns over a cgroup's path; group 1 is the job
    cgroup_directories: Tuple[str, ...] = ()  # globs, from the top of a hierarchy, that find those cgroups
    clients: Tuple[str, ...] = ()  # commands that may hold a job which runs elsewhere
    services: Tuple[str, ...] = ()  # the names of its other daemons, which may run under a user's uid
    units: Tuple[str, ...] = ()  # the systemd units whose cgroups jobs inherit
    run_variable: str = ""  # differs between two runs of one job
    launch_variable: str = ""  # differs between two launches of one run
    cluster_variable: str = ""
    owner_variable: str = ""  # the uid of the job's owner
    nodes_variables: Tuple[str, ...] = ()  # give the job's hostlist to a hook
    start_variable: str = ""  # gives the start of its run to a hook, in seconds since 1970
    array_variables: Tuple[str, ...] = ()  # joined by "_", they give the name by which users know an array task
    leader_variable: str = ""  # gives a hook the id of the heterogeneous job that its job is a part of
    hook_variables: Tuple[str, ...] = ()  # name the job to a hook; without them, its first argument does
    ssh_variables: Tuple[str, ...] = ()  # those that ssh tagging passes on, so none of them may be a secret
    how_to_drop: str = "have the node drop it"  # the remedy for a witness that has outlived its job


class Site:
    """A site's policy, and the names of its scheduler's programs."""

    def __init__(self, policy: Policy, traces: Sequence[Traces]) -> None:
        self.policy = policy
        self.daemons = {each.daemon for each in traces}
        self.clients = {name for each in traces for name in each.clients}
        self.services = {name for each in traces for name in each.services}
        self.units = {name for each in traces for name in each.units}
