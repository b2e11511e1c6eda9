"""Every rule on processes. A process gets a signal only if a proof holds for it, and no veto does.

A row gives the rule's public name, its verdict, the processes on which its test is tried, the test, the relations
along which the result spreads, and the evidence that it needs. Without that evidence, nothing is condemned.
A row that does not reach ITSELF holds only for the others that it reaches.
"""

from .. import among
from ..decide import ITSELF, LEFTOVER, LIVE, SPARED, STRAY, UNKNOWN, Rule, Table
from ..relations import ABOVE, BELOW, BOUND, CHILDREN, DRIVEN_UNITS, HEIRS, HELPERS, NEEDED_UNITS, SAME_UNIT, USED
from . import jobs, logins, proofs, servers, services, units, use

_DOWN, _TREE, _UNIT = (ITSELF, BELOW), (ITSELF, CHILDREN), (ITSELF, SAME_UNIT)
_LINKS = ("connections", "units")

TABLE: Table = (
    (  # The proofs that a process has itself, and then those that it gets from others.
        Rule("cgroup", LEFTOVER, among.of_ended_jobs, proofs.is_in_the_jobs_cgroup),
        Rule("variables", LEFTOVER, among.of_ended_jobs, proofs.has_the_jobs_variables),
        Rule("remembered", LEFTOVER, among.remembered, proofs.was_condemned_before),
        Rule("session", LEFTOVER, among.unclaimed, proofs.is_in_an_ended_jobs_session),
        Rule("allocation", LEFTOVER, among.unclaimed, proofs.began_in_an_allocation),
        Rule("stray", STRAY, among.unclaimed, proofs.is_nobodys),
    ),
    (Rule("descent", LEFTOVER, among.accused_parents, proofs.passes_its_proof_on, [HEIRS]),),
    (Rule("unit", LEFTOVER, among.in_units, proofs.is_in_a_leftovers_unit),),
    (  # What is a live job's, a service, a person's or the site's, or may be.
        Rule("live job", LIVE, among.of_live_jobs, jobs.has_a_live_jobs_evidence, _DOWN),
        Rule("live job", LIVE, among.of_ended_jobs, jobs.may_serve_its_own_users_job, _DOWN),
        Rule("live job", LIVE, among.near_pbs_mom, jobs.was_launched_by_the_daemon, _DOWN),
        Rule("submitter", LIVE, among.clients, jobs.may_hold_a_live_job, _DOWN),
        Rule("unseen", UNKNOWN, among.of_jobs_in_doubt, jobs.names_a_job_in_doubt, _DOWN),
        Rule("unseen", UNKNOWN, among.near_hidden, jobs.may_be_a_hidden_steps, _DOWN),
        Rule("unseen", UNKNOWN, among.unreadable, jobs.may_have_a_live_jobs_variables, _DOWN),
        Rule("silent manager", UNKNOWN, among.accused_units, units.has_a_silent_manager, _UNIT, ["units"]),
        Rule("service", SPARED, services.of_this_run, services.is_part_of_this_run),
        Rule("service", SPARED, among.of_the_system, services.has_a_system_account),
        Rule("service", SPARED, among.of_the_system, services.is_a_system_service),
        Rule("service", SPARED, among.of_the_system, services.helps_the_scheduler, [ITSELF, HELPERS]),
        Rule("site rule", SPARED, among.matched, services.has_a_site_rule, needs=["site_rules"]),
        Rule("site rule", SPARED, among.matched, services.is_accused_but_has_a_site_rule, _TREE, ["site_rules"]),
        Rule("shared server", SPARED, among.servers, servers.is_wanted, needs=["servers"]),
        Rule("shared server", SPARED, among.in_servers, servers.may_be_a_live_jobs_work, needs=["servers"]),
        Rule("shared server", SPARED, servers.near_wanted_servers, servers.has_left_a_pane, _TREE, ["servers"]),
        Rule("shared server", SPARED, among.of_ended_jobs, servers.may_have_come_from_a_server, _TREE),
        Rule("shared server", SPARED, among.accused_near_ssh, servers.is_an_ssh_connection_that_may_be_shared),
        Rule("in use", SPARED, among.in_units, units.may_have_been_started_by_exec),
        Rule("login", SPARED, among.near_terminals, logins.is_in_a_terminal_login),
        Rule("login", SPARED, among.accused_near_ssh, logins.is_in_a_connected_login, needs=["peer_names"]),
        Rule("newer than the answer", LIVE, among.of_later_runs, jobs.is_of_a_later_run, _DOWN),
        Rule("newer than the answer", SPARED, among.accused_newborns, jobs.is_no_fork_of_an_older_leftover, _DOWN),
        Rule("foreign unit", SPARED, among.accused_units, units.is_an_orchestrators, _UNIT, ["units"]),
        Rule("foreign unit", SPARED, among.accused_units, units.was_not_started_by_the_job, _UNIT),
        Rule("foreign unit", UNKNOWN, among.accused_units, units.is_partly_out_of_reach, _UNIT),
        Rule("foreign unit", SPARED, among.accused_units, units.may_have_a_borrowed_id, _UNIT, ["units"]),
        Rule("foreign unit", SPARED, among.accused_units, units.was_started_again, _UNIT, ["units"]),
        Rule("foreign unit", SPARED, among.accused_units, units.may_be_a_live_jobs_container, _UNIT),
        Rule("collateral", SPARED, among.accused_units, units.has_an_innocent_dependent, _UNIT, ["units"]),
    ),
    (
        Rule("live job", LIVE, among.above_live_jobs, jobs.is_above_a_live_jobs_process),
        Rule("login", SPARED, among.servers, logins.has_a_person_attached, _TREE, ["servers", "connections"]),
        Rule("login", SPARED, logins.accused_near_persons, logins.may_be_a_persons_pane, _TREE, ["servers"]),
        Rule("unseen", UNKNOWN, among.with_unseen_clients, use.may_have_an_unseen_client, _DOWN, ["connections"]),
    ),
    (  # What live work uses or needs, and then what anything else that stays does.
        Rule("in use", SPARED, among.users, use.is_a_user, USED, _LINKS),
        Rule("in use", SPARED, among.kept, use.is_used_from_another_node, [ITSELF, *USED], _LINKS),
        Rule("in use", SPARED, among.with_remote_links, use.has_an_unknown_remote_client, [ITSELF, *USED], _LINKS),
        Rule("in use", SPARED, among.polled, use.may_be_polled, [ITSELF, *USED], _LINKS),
        Rule("collateral", SPARED, among.live_work, use.is_live_work, [ABOVE, SAME_UNIT], ["units"]),
        Rule("collateral", SPARED, among.beside_units, use.is_a_user, [DRIVEN_UNITS, NEEDED_UNITS], ["units"]),
    ),
    (Rule("collateral", SPARED, among.staying, use.stays, [*USED, *BOUND], _LINKS),),
)
