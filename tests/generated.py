"""A generated cluster of any size, swept by the real steps, verdicts and report. Its processes are made up."""

import random
import time

from plugins.module_utils._assess.assessor import Assessor
from plugins.module_utils._entry.scheduler import jobs_reply
from plugins.module_utils._history.events import Event
from plugins.module_utils._judge.facts import facts_from
from plugins.module_utils._judge.record import bare_record
from plugins.module_utils._judge.snapshot import Snapshot
from plugins.module_utils._policy import Policy
from plugins.module_utils._scan import summaries
from plugins.module_utils._schedulers.base import Job, JobList, Node
from plugins.plugin_utils._report import report
from plugins.plugin_utils._run import service, services
from plugins.plugin_utils._run import sweep as _sweep
from plugins.plugin_utils._run.calls import Fault
from plugins.plugin_utils._run.state import Host, Plan, Run
from plugins.plugin_utils._settings import table
from tests.unit.scenes import NO_RESIDUE, NOW, Given, process

HOSTILE = "</script><img src=x onerror=alert(1)> {{ 7*7 }} \\x1b[31m"
JOBS_A_NODE = 10
USERS = {3000 + number: f"user{number:02}" for number in range(40)}
COMMANDS = ("./lmp -in melt.lj", "python train.py --epochs 90", "hydra_pmi_proxy --control-port n1:40123", "ray::IDLE")
POLICY = Policy("slurm")
ASSESSOR = Assessor(Given(POLICY))


def _jobs_of(number):
    return [(str(number * JOBS_A_NODE + slot + 1), 3000 + (number + slot) % len(USERS)) for slot in range(JOBS_A_NODE)]


def address_of(number):
    return f"10.1.{number // 250}.{number % 250 + 1}"


def _snapshot(name, more):
    """One node in ten has leftovers, and one in fifty a stray."""
    number = int(name[1:])
    chance = random.Random(number)
    processes = [process(10 + slot, uid=uid, job=job, age=500) for slot, (job, uid) in enumerate(_jobs_of(number))]
    if number == 0 or chance.random() < 0.1:
        uid, job = 3000 + int(chance.paretovariate(1)) % len(USERS), str(9_000_000 + number // 16)
        command = chance.choice(COMMANDS) if number else HOSTILE
        tree = [process(100 + rank, 100 if rank else 1, uid=uid, job=job) for rank in range(chance.randint(1, 9))]
        processes += [each._replace(name=command.split()[0][-15:], command=command) for each in tree]
    if number % 50 == 1:
        processes.append(process(200, uid=3001, age=90_000, name="jupyter-lab"))
    return Snapshot({each.pid: each for each in (*processes, *more)}, NOW)


def reply_of(module, name, options, more=(), always_answers=False):
    """``more`` are further processes on the node."""
    snapshot, number = _snapshot(name, more), int(name[1:])
    if number % 333 == 332 and not always_answers:
        return Fault("ssh: No route to host", "unreachable")
    users = {str(each.uid): USERS[each.uid] for each in snapshot.processes.values()}
    reply = {
        "uptime": NOW,
        "time": time.time(),
        "addresses": [address_of(number)],
        "allocations": [],
        "boot_id": "",
        "uid": 0,
        "hostname": name,
        "blocked": [],
        "hooks": None,
        "survivors": {},
        "residue_summary": NO_RESIDUE,
        "residue": [],
        "residue_unread": {},
        "containers": [],
        "holders": [],
        "uids": {},
        "users": users,
    }
    if options.get("summary_only"):
        return {**reply, **summaries.summarize(snapshot, POLICY)}
    verdicts = ASSESSOR.judge(snapshot, facts_from(options["facts"]), {})
    gpus = ["/dev/nvidia0"] * (number % 3 == 0)
    held = {"cpu_seconds": 900.0, "memory": 700 << 20, "frees": 700 << 20, "gpus": gpus, "gpus_used": gpus}
    records = [
        {**bare_record(snapshot.processes[pid], each, USERS, NOW), **held}
        for pid, each in verdicts.items()
        if each.verdict != "live"
    ]
    if module.name == "job_process_info":
        return {**reply, "processes": records, "jobs": [], "job_files": []}
    stuck = {"outcome": "survived", "detail": "state D, waiting in rpc_wait_bit_killable", "signal": "SIGKILL"}
    result = stuck if number % 37 == 0 else {"outcome": "killed", "detail": "", "signal": "SIGTERM"}
    return {"processes": [{**each, **result} for each in records if each["id"] in options["processes"]]}


def events(count, end, days=30):
    """Return so many events by node, from the days before ``end``. Every third job is an array task."""
    chance, by_node = random.Random(count), {}
    for number in range(count):
        job, kind = 500_000 + number // 4, "removal" if number % 20 == 0 else "kill"
        if number % 4 == 0:
            node, uid = f"n{chance.randrange(2000):05}", 3000 + int(chance.paretovariate(1)) % len(USERS)
            command = f"{chance.choice(COMMANDS)} --out /scratch/{USERS[uid]}/run-{chance.getrandbits(32):x}"
        event = Event(str(number), end - days * 86400 * (1 - number / count), kind, chance.choice(("epilog", "sweep")))
        event = event._replace(job=str(job), uid=uid, user=USERS[uid], memory=chance.randrange(2**30))
        event = event._replace(alias=f"{job // 300 * 300}_{job % 300}" if job % 3 == 1 else "")
        if kind == "kill":
            event = event._replace(
                pid=chance.randrange(1000, 4_000_000),
                what="process",
                command=command,
                evidence=f"SLURM_JOB_ID={job}; the job is COMPLETED",
                signal="SIGTERM",
                age=round(chance.uniform(60, 9000), 1),
                cpu_seconds=round(chance.uniform(0, 900), 2),
                since_end=round(chance.uniform(0, 600), 1),
                gpus=["/dev/nvidia0"] * (job % 50 == 0),
            )
        else:
            event = event._replace(what="shm", command=f"/dev/shm/psm_{number:x}", evidence="nothing holds it")
        by_node.setdefault(node, []).append(event)
    return by_node


def sweep(directory, size, reply=reply_of):
    """Return the report of a cleanup of so many nodes, with ten jobs each."""
    names = [f"n{number:05}" for number in range(size)]

    def ask(module, options):
        if module.name == "node_info":
            asleep = set(names[40:48])
            nodes = [
                Node(n, n, n, ["idle", "powered_down"] if n in asleep else ["mixed"], "", False, False, n not in asleep)
                for n in names
            ]
            return {"scheduler": "slurm", "nodes": [{**node._asdict(), "drained_by_reaper": False} for node in nodes]}
        if module.name == "node_state":
            return {
                "nodes": {
                    n: {"outcome": "drained", "reason": f"reaper: {why} [v1]", "detail": ""}
                    for n, why in options["reasons"].items()
                }
            }
        jobs = [
            Job(job, "RUNNING", False, USERS[uid], uid, name, age=600)
            for name in names
            for job, uid in _jobs_of(int(name[1:]))
        ]
        return jobs_reply("slurm", JobList(jobs, "root", True, id_form="[0-9]+"))

    def fanout(module, options, timeout):
        return {name: reply(module, name, each) for name, each in options.items()}

    run, settings = Run(directory), table.parse({})
    run.begin(Plan(settings, settings, time.time()))
    run.begin_batch({name: Host(settings, name, name) for name in names})
    run.update_status(is_cleanup=True)
    _sweep.list_nodes(run, ask)
    _sweep.scan(run, names, fanout)
    suspects = _sweep.ask_scheduler(run, ask)
    _sweep.judge(run, suspects, fanout)
    assert services.match(run, names) == [], "no generated leftover has a live client"
    _sweep.kill(run, _sweep.kill_orders(run, suspects), fanout)
    service.drain_and_return(run, names, ask)
    return report.build(run)
