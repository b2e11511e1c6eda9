from plugins.module_utils._assess.remaining import how_long, remainders
from plugins.module_utils._judge.record import bare_record
from tests.unit.scenes import BOB, NAMES, NOW, Node, job, process


def test_spared_strays_and_unknown_remain_largest_first_but_no_login_or_service():
    node = Node(
        [
            process(10, job="7", name="tmux", age=5000),
            process(11, uid=BOB),
            process(12, uid=BOB, unreadable="blocked"),
            process(13, uid=0, job="8"),
            process(20, uid=BOB, terminal=True),
            process(21, uid=0, job="8", service="exporter.service"),
            process(22, job="9", age=100),
            process(23, uid=BOB, job="8"),
        ],
        [job("7", "COMPLETED", age=6000, ended_ago=3600), job("9", age=200)],
    )
    records = {pid: bare_record(node.snapshot.processes[pid], v, NAMES, NOW) for pid, v in node.verdicts.items()}
    records[13].update(gpus_used=["/dev/nvidia0"])
    records[11].update(cpu_seconds=4000)
    records[10].update(memory=2**30)

    found = remainders(records.values(), node.facts.ends)

    assert [(each["pid"], each["veto"], how_long(each["since_end"], each["age"])) for each in found] == [
        (13, "service", "up to 17 min"),
        (11, "", "up to 17 min"),
        (10, "shared server", "60 min"),
        (12, "unseen", "up to 17 min"),
    ]
