"""The report's page and the history's in headless Chromium, at a desk and on a phone."""

import contextlib
import copy
import random
import re
import shlex
import shutil
import time

import pytest

from plugins.module_utils._entry.history import MAX_EVENTS
from plugins.module_utils._hostlist import expand, fold
from plugins.module_utils._residue.records import SAMPLE as RESIDUE
from plugins.plugin_utils._history import page_data
from plugins.plugin_utils._report import files, residue
from plugins.plugin_utils._report.glossary import GLOSSARY
from plugins.plugin_utils._report.layout import hosts_with
from plugins.plugin_utils._report.needs import blamed, needs_of
from tests.generated import HOSTILE, events, sweep
from tests.lab.cluster import validate_report
from tests.unit.histories import ask, kill, record

DESK, PHONE = 1280, 390
FAULTS = ("pageerror", "dialog", "request")
STUCK_JOBS = 25
LONG = "/scratch/" + "x" * 300


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        contextlib.closing(playwright.chromium.launch(executable_path=chromium)) as browser,
    ):
        yield browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """A cleanup of 2,000 nodes. The first finding is on n00000, and its command is markup."""
    report = sweep(tmp_path_factory.mktemp("store") / "run", 2000)
    report["stuck_jobs"] = [
        {"job": str(70 + each), "user": "user03", "nodes": f"n000[{10 + each}-{11 + each}]", "seconds": 900}
        for each in range(STUCK_JOBS)
    ]
    report["findings"][0]["processes"][1].update(pid=31337, evidence=f"opened {LONG}")
    report["findings"][0]["processes"][2].update(pid=313370)
    return report


def history_page(directory, by_node, **options):
    record(directory / "db", by_node)
    (directory / "history.html").write_text(page_data.render(ask(directory / "db", **options), "user <img>"))
    return directory / "history.html"


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A page that is full, and lacks five events. Its oldest event is zoe's, whose command is markup."""
    day = 86400
    zoe = {
        "user": "zoe",
        "uid": 1001,
        "job": "4713",
        "alias": "4711_2",
        "command": f"{HOSTILE} {LONG}",
        "overruled": "in use",
    }
    others = [
        kill(1080, 31 * day, job="4731", alias="4711_20"),
        kill(109, 31 * day, job="8[1].head", gpus=["/dev/kfd"]),
    ]
    own = [kill(108, 32 * day, **zoe), *others, *(kill(pid, 33 * day) for pid in range(1, 6))]
    by_node = {**events(MAX_EVENTS - 3, time.time()), "gpu7.lab": own}
    return history_page(tmp_path_factory.mktemp("history"), by_node, since="40d", limit=MAX_EVENTS)


@pytest.fixture
def show(browser, tmp_path):
    """Open a report, or a written page. It may raise no error, open no dialog and fetch nothing."""
    faults = []

    def note(event):
        if not getattr(event, "url", "").startswith("file:"):
            faults.append(event)

    def show_(report, width=DESK, view=""):
        if isinstance(report, dict):
            files.write(report, tmp_path)
        browser.goto("about:blank")
        browser.set_viewport_size({"width": width, "height": 800})
        browser.goto((tmp_path / "report.html" if isinstance(report, dict) else report).as_uri() + view)
        assert faults == []
        browser.wait_for_selector("#tabs a", state="attached")
        return browser

    for event in FAULTS:
        browser.on(event, note)
    yield show_
    for event in FAULTS:
        browser.remove_listener(event, note)
    assert faults == []


def first_nodes(report, count):
    """A small page loads faster."""
    nodes = report["nodes"][:count]
    findings = [each for each in report["findings"] if each["host"] <= nodes[-1]["host"]]
    return {**report, "nodes": nodes, "findings": findings}


def column(page, title):
    return page.locator(f'tr.item td[data-title="{title}"]').all_text_contents()


def focused(page):
    return page.evaluate("(e => e.id || e.getAttribute('aria-label') || e.textContent)(document.activeElement)")


def tab_to(page, name, within=40):
    for _ in range(within):
        page.keyboard.press("Tab")
        if focused(page).startswith(name):
            return
    pytest.fail(f"{name} is not among the next {within} Tab stops")


def use(page, name, within=40):
    tab_to(page, name, within)
    page.keyboard.press("Enter")


def copied(page):
    page.locator("button:focus", has_text="Copied").wait_for()
    return page.evaluate("navigator.clipboard.readText()")


def cut_off(page):
    """Return the text that reaches beyond the screen's sides, or beyond its own box. A row's command may be short."""
    return page.evaluate("""() =>
        [...document.querySelectorAll('body :not(.unseen, option, select, .command, .command *)')]
        .filter((e) => e.clientWidth)
        .filter((e) => e.getBoundingClientRect().right > innerWidth || e.scrollWidth > e.clientWidth + 1)
        .map((e) => e.textContent.slice(0, 60))""")


def is_on_screen(page, selector):
    box = page.locator(selector).first.bounding_box()
    return box["y"] >= 0 and box["y"] + box["height"] <= page.viewport_size["height"]


def state(page):
    controls = [page.input_value(f"#{name}") for name in ("search", "nodes", "verdict", "outcome")]
    return controls, page.inner_text("#tabs [aria-current]"), page.inner_text("#list"), page.is_visible("#node")


def shows(page, expected):
    """Back and Forward return before the page has heard of them."""
    page.wait_for_function("drawnAddress === addressOf({ ...currentView(), node: '' })")
    page.locator("#node").wait_for(state="visible" if expected[-1] else "hidden")
    return state(page) == expected


@pytest.mark.parametrize("width", [DESK, PHONE])
def test_paged_person_reads_why_and_what_next_and_copies_the_nodes_by_keyboard(show, report, width):
    page = show(report, width)
    drained, unconfirmed = hosts_with(report["nodes"], service="drained"), hosts_with(report["nodes"], "unconfirmed")

    assert page.inner_text("#status h2") == f"{len(blamed(report))} nodes need a person."
    assert is_on_screen(page, "#status h2")
    held = report["totals"]["still_held"]
    assert f"still held\n{held['cores']:.1f} cores, {held['memory'] / 2**30:.1f} GiB" in page.inner_text(".tiles")
    assert "rpc_wait_bit_killable" in page.inner_text("#matter-stuck li")
    assert page.inner_text("#matter-not_confirmed li") == f"ssh: No route to host: {len(unconfirmed)} nodes"
    assert cut_off(page) == []

    tab_to(page, f"{len(unconfirmed)} nodes unconfirmed")
    use(page, "Copy the command")
    assert shlex.split(copied(page))[-3:] == ["hpcops.reaper.audit", "-e", f"reaper_limit={fold(unconfirmed)}"]
    use(page, f"{len(drained)} nodes drained")
    assert column(page, "Node") == drained
    assert all(reason.startswith("reaper: unkillable") for reason in column(page, "Reason"))
    use(page, "Copy the hostlist", within=2)
    assert expand(copied(page)) == drained
    assert cut_off(page) == []

    page.click("text=Overview")
    page.click(".tiles >> text=still held")
    assert column(page, "Outcome") == ["survived"] * len(drained)


def test_search_finds_pids_hostlists_verdicts_evidence_and_several_words(show, report):
    page, findings = show(report), report["findings"]
    strays = [each["host"] for each in findings if each["verdict"] == "stray"]
    pair = [each["host"] for each in findings if each["user"] == "user02" and "lmp" in each["command"]]
    of_job = [each["host"] for each in findings if each["job"] == findings[1]["job"]]
    expected = {
        "31337": ["n00000"],
        "pid:313370,5": ["n00000"],
        "3133": [],
        "n000[00-01]": ["n00000", "n00001"],
        " N00001,n00000 ": ["n00000", "n00001"],
        "n00001 n00000": ["n00000", "n00001"],
        "n0000[0-1] stray": ["n00001"],
        "STRAY": strays,
        "verdict:stray": strays,
        '"its owner has no job here"': [each["host"] for each in findings if "has no job here" in each["evidence"]],
        "opened /scratch/xx": ["n00000"],
        "lmp user02": pair,
        f"job:{findings[1]['job']}": of_job,
        "no route": hosts_with(report["nodes"], "unconfirmed"),
        "n00002": ["n00002"],  # it is clean, so the answer is in the list of nodes
        "n[0-999999999999]": [],
        "n[5-1 (*": [],
        "constructor:x": [],
    }
    assert strays
    assert pair
    for query, hosts in expected.items():
        page.fill("#search", query)
        assert column(page, "Node") == hosts, query


def test_page_reads_and_writes_hostlists_as_the_collection_does(show, report):
    page, chance = show({**report, "nodes": [], "findings": []}), random.Random(1)
    forms = ("n{}", "n{:02}", "n{:03}", "r1n{}-ib", "r2n{}-ib", "gpu{}.lab", "login", "10.0.0.{}")
    samples = [sorted({chance.choice(forms).format(chance.randrange(120)) for _ in range(60)}) for _ in range(100)]

    assert [sorted(expand(each)) for each in page.evaluate("all => all.map(fold)", samples)] == samples
    assert list(map(sorted, page.evaluate("all => all.map(expand)", list(map(fold, samples))))) == samples


@pytest.mark.parametrize("width", [DESK, PHONE])
def test_view_survives_reload_back_forward_and_a_link(show, report, width):
    page = show(first_nodes(report, 200), width)
    views = [state(page)]
    page.keyboard.press("Tab")
    page.keyboard.type("user01")
    views.append(state(page))
    page.select_option("#verdict", "leftover")
    views.append(state(page))
    use(page, "Memory")
    assert focused(page) == "Memory"
    use(page, "Evidence")
    assert focused(page) == "Evidence"
    views.append(state(page))
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    views.append(state(page))
    assert len(set(map(str, views))) == len(views)

    for view in reversed(views[:-1]):
        page.go_back()
        assert shows(page, view)
    for view in views[1:]:
        page.go_forward()
        assert shows(page, view)
    page.reload()
    assert shows(page, views[-1])
    link = page.url
    page.goto("about:blank")
    page.goto(link)
    assert shows(page, views[-1])


def test_old_or_mangled_link_shows_no_wrong_rows(show, report):
    page = show(report, view="#nodes=over_cap")
    assert (page.input_value("#nodes"), column(page, "Node")) == ("over_cap", [])
    page = show(report, view="#list=findings&verdict=x&outcome=__proto__&sort=%ZZ&rows=-4&open=a&node=<img>")
    assert len(column(page, "Node")) == 100
    assert page.inner_text("#node p") == "This report has no such node."


@pytest.mark.parametrize("width", [DESK, PHONE])
def test_map_is_one_tab_stop_and_a_chosen_node_answers_on_the_screen(show, report, width):
    page = show(report, width)
    for outcome, count in report["totals"]["nodes"].items():
        assert page.locator(f"#map .{outcome}").count() == count
    colours = page.locator("#legend .tag").evaluate_all("all => all.map((e) => getComputedStyle(e).backgroundColor)")
    assert len(set(colours)) == len(colours) > 4

    tab_to(page, "search", within=1)
    tab_to(page, "n00000: survivors", within=60)
    for key in ("End", "ArrowUp", "ArrowDown", "ArrowLeft", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text("#node-title") == "n01997"
    assert page.inner_text("#node dd") == "ssh: No route to host"
    assert is_on_screen(page, "#node dd")
    page.keyboard.press("Escape")
    assert focused(page).startswith("n01997: unconfirmed")
    assert page.locator('#map [tabindex="0"]').count() == 1
    page.keyboard.press("/")
    assert (focused(page), page.input_value("#search")) == ("search", "")


@pytest.mark.parametrize("width", [DESK, 800, PHONE])
def test_evidence_is_whole_and_markup_stays_text(show, report, width):
    page = show(first_nodes(report, 3), width, "#search=ONERROR")

    use(page, "Evidence")
    assert HOSTILE in page.inner_text("tr.evidence")
    assert LONG in page.inner_text("tr.evidence")
    assert cut_off(page) == []
    page.click("tr.item a")
    assert LONG in page.inner_text("#node")
    assert cut_off(page) == []
    assert page.locator("img").count() == 0


def test_no_stuck_job_user_or_finding_vanishes(show, report):
    page, findings = show(report), report["findings"]

    page.click(f"text={STUCK_JOBS} stuck jobs")
    assert len(column(page, "Job")) == STUCK_JOBS
    page.fill("#search", "n00011")
    assert column(page, "Job") == ["70", "71"]
    page.click("#reset")
    page.click("#tabs >> text=Users")
    users = column(page, "User")
    assert sorted(users) == sorted({each["user"] for each in findings})
    assert len(users) > 10
    use(page, users[0])
    assert set(column(page, "User")) == {users[0]}
    page.click("#reset")
    page.get_by_role("button", name="Processes", exact=True).click()
    assert int(column(page, "Processes")[0]) == max(len(each["processes"]) for each in findings)
    page.click(f"text={len(findings) - 100} are not shown")
    assert len(column(page, "Node")) == len(findings)
    assert focused(page) == column(page, "Node")[100]


def test_every_kind_of_trouble_is_named_with_its_cause(show, report):
    small = copy.deepcopy({**report, "nodes": report["nodes"][2:12], "findings": [], "stuck_jobs": [], "mode": "check"})
    troubles = {
        "not_killed": {"outcome": "kill_failed", "detail": HOSTILE},
        "check_failed": {"return_check": {"passed": False, "detail": HOSTILE, "output": "Xid 79"}},
        "no_reboot": {"reboot": {"outcome": "refused", "detail": HOSTILE}},
        "over_cap": {"service": {"outcome": "over_cap", "reason": "", "detail": HOSTILE}},
        "not_changed": {"service": {"outcome": "failed", "reason": "", "detail": HOSTILE}},
        "rebooting": {"outcome": "survivors", "reboot": {"outcome": "waiting", "detail": HOSTILE}},
        "held": {"outcome": "unconfirmed", "held": True, "reason": HOSTILE},
        "drained": {"reason": "reaper: unreachable [v1]", "node_name": "cn7"},
        "hooks": {"hooks": "stale", "host": "n'$(id)"},
    }
    for node, trouble in zip(small["nodes"], troubles.values()):
        node.update(trouble)
        node["needs_person"] = needs_of(node)
    page = show(small, PHONE)

    assert page.locator("#map button").count() == 10
    for node, (name, trouble) in zip(small["nodes"], troubles.items()):
        assert page.inner_text(f"#matter-{name} code >> nth=0") == node["host"]
        assert (HOSTILE in page.inner_text(f"#matter-{name}")) == (repr(HOSTILE) in repr(trouble))
    assert page.inner_text("#matter-drained code >> nth=1") == "cn7"
    assert shlex.split(page.inner_text("#matter-hooks code >> nth=-1"))[-1] == "reaper_limit=n'$(id)"
    assert cut_off(page) == []
    page.click("#status a")
    assert sorted(column(page, "Node")) == sorted(blamed(small))


def test_residue_is_listed_found_and_counted_as_still_held(show, report):
    small = first_nodes(report, 3)
    kept = {**RESIDUE, "host": "n00002", "path": f"/dev/shm/{HOSTILE}{LONG}", "bytes": 2**30, "evidence": "unheld"}
    removed = {**RESIDUE, "host": "n00001", "kind": "scratch", "outcome": "removed", "count": 30}
    small.update(residue=[kept, removed], totals={**small["totals"], "residue": residue.totals([kept, removed])})
    page = show(small, PHONE)

    use(page, "shm residue1 item, 1.0 GiB")
    assert column(page, "Node") == ["n00002"]
    use(page, "Evidence")
    assert kept["path"] in page.inner_text("tr.evidence")
    assert cut_off(page) == []
    page.click("#reset")
    assert column(page, "Path")[1] == "/dev/shm/sample and 29 more like it"
    for outcome, host in (("still_held", "n00002"), ("won_back", "n00001")):
        page.select_option("#outcome", outcome)
        assert column(page, "Node") == [host]
    page.click("tr.item a")
    assert "leftover scratch of 1000: removed" in page.inner_text("#node")


def test_containers_and_what_holds_a_gpu_are_shown(show, report):
    small = copy.deepcopy(first_nodes(report, 3))
    small["findings"][0]["unit"] = {
        "kind": "container",
        "manager": "docker",
        "id": "ab" * 32,
        "name": "db",
        "image": HOSTILE,
    }
    holder = {"job": "7", "user": "bob", "verdict": "", "name": "nv-hostengine", "pid": 5, "processes": 1, "age": 9}
    holder.update(memory=2**30, gpus=["/dev/nvidia3"])
    small["nodes"][2].update(cause="gpu_held", detail="it holds /dev/nvidia3", holders=[holder])
    small["nodes"][2]["needs_person"] = needs_of(small["nodes"][2])
    validate_report(small)
    page = show(small, PHONE)

    assert page.inner_text("#status h2") == f"{len(blamed(small))} nodes need a person."
    assert page.inner_text("#matter-gpu_held li") == "it holds /dev/nvidia3: n00002"
    use(page, "containers1")
    assert column(page, "Command") == [f"docker container db: {HOSTILE}"]
    use(page, "Evidence")
    assert f"Image\n{HOSTILE}" in page.inner_text("tr.evidence")
    assert cut_off(page) == []
    page.fill("#search", "nvidia3")
    page.click("#tabs >> text=Holders 1")
    assert column(page, "Name") == ["nv-hostengine[5]"]
    assert cut_off(page) == []


def test_what_remains_is_listed_with_the_command_that_ends_it(show, report):
    small = copy.deepcopy(first_nodes(report, 3))
    small["nodes"][1]["remaining"][0].update(gpus=8, gpu_files=8, why=HOSTILE, command="ansible-playbook -e x=y")
    page = show(small, PHONE)

    page.click(".tiles >> text=remaining")
    assert (column(page, "Node"), column(page, "GPUs")) == (["n00001"], ["8 device files open"])
    use(page, "Evidence")
    assert HOSTILE in page.inner_text("tr.evidence")
    use(page, "Copy the command that ends it now")
    assert copied(page) == "ansible-playbook -e x=y"
    assert cut_off(page) == []


def test_hostlist_that_is_too_long_to_search_for_is_named_as_such(show, report):
    page = show(first_nodes(report, 3))
    for query, is_too_long in (("node:n[1-200000]", True), ("n[1-999]x[1-999]", True), ("no-such-thing", False)):
        page.fill("#search", query)
        assert column(page, "Node") == []
        assert ("at most 100,000 names" in page.inner_text("#list")) == is_too_long, page.inner_text("#list")


def test_jobs_users_and_pids_are_found_as_people_and_schedulers_write_them(show, report):
    small = first_nodes(report, 3)
    top = small["findings"][0]
    jobs = {"4712": "4711_1", "4711": "4711_2", "4731": "4711_20", "47110": "", "8[1].head": "", "18[1].head": ""}
    jobs.update({"20": "20+1", "30": ""})
    plain = {**top, "user": "bob", "uid": 1002, "gpus": [], "processes": [{**top["processes"][3], "evidence": ""}]}
    small["findings"] = [{**plain, "job": job, "alias": alias} for job, alias in jobs.items()]
    small["findings"][1].update(user="alice", uid=1001, gpus=["/dev/nvidia0"], processes=top["processes"][1:2])
    small["nodes"] = [{**node, "remaining": []} for node in small["nodes"]]
    task, array = ["4711_2 (4711)"], ["4711_1 (4712)", "4711_2 (4711)", "4711_20 (4731)"]
    expected = [
        (task, "4711_2", "job 4711_2", "JobId=4711_2(4711)", "ArrayJobId=4711 ArrayTaskId=2", "4711_2.batch"),
        (task, "user alice", "UserId=alice(1001)", " USER = Alice ", "uid=1001", "user:alice job 4711", "pid 31337"),
        (task, "pid=31337", "PID: 31337,", "pids 5, 31337", "node n00000 alice", "NodeName=n00000 alice"),
        (array, "4711", "JobId=4711", "job 4711", "Job ID: 4711", "SLURM_JOB_ID=4711", "4711_[1-2,20]"),
        (["8[1].head"], "8[1]", "job 8", "8[]", "8[1].head.example", "Job Id: 8[1].HEAD"),
        (["20+1 (20)"], "20+1", "job 20", "HetJobId=20 HetJobOffset=1"),
        (["30"], "30+1"),  # the scheduler has forgotten it, and its processes carry only the leader's id
        ([], "4711_3", "20+2", "8[2]", "8[1].other", "job 471", "pid 4711", "user ali", "job:", "pid=(", "job 1_[9-"),
    ]
    page = show(small)
    for found, *queries in expected:
        for query in queries:
            page.fill("#search", query)
            assert column(page, "Job") == found, query
    page.click("#reset")
    page.check("#gpu")
    page.reload()
    assert (page.is_checked("#gpu"), column(page, "Job")) == (True, task)


@pytest.mark.parametrize("width", [DESK, PHONE])
def test_sought_pid_is_shown_inside_a_large_tree_and_the_rules_are_explained(show, report, width):
    small = copy.deepcopy(first_nodes(report, 3))
    finding = small["findings"][0]
    finding["processes"] += [{**finding["processes"][0], "pid": 7000 + n, "command": f"rank {n}"} for n in range(300)]
    finding.update(veto="in use")
    page = show(small, width, "#search=pid+7250")

    assert page.inner_text("td.command div") == "pid 7250 rank 250"
    use(page, "Evidence")
    assert page.inner_text(".process").startswith("7250 ")
    assert f"variables: {GLOSSARY['proof']['variables']}" in page.inner_text("tr.evidence")
    assert f"in use: {GLOSSARY['veto']['in use']}" in page.inner_text("tr.evidence")
    assert cut_off(page) == []


def test_node_that_failed_its_return_check_does_not_look_clean(show, report):
    small = copy.deepcopy(first_nodes(report, 4))
    node = small["nodes"][2]
    node.update(return_check={"passed": False, "detail": "exit status 1", "output": ""})
    node["needs_person"] = needs_of(node)
    page = show(small)

    assert page.locator("#map .clean").all_text_contents() == ["n00003"]
    assert f"1 noted\n{GLOSSARY['node']['noted']}" in page.inner_text("#legend")
    page.click("#legend >> text=1 other trouble")
    assert (column(page, "Node"), column(page, "Why")) == (["n00002"], ["reaper_return_check failed: exit status 1"])
    page.click("tr.item a")
    assert page.locator("#list .clean, #node .clean").count() == 0


def test_oldest_kill_among_100000_events_is_found_and_the_limit_is_at_the_top(show, history):
    assert history.stat().st_size < 6e6
    for width in (DESK, PHONE):  # in one test, so that only one worker makes the history
        page = show(history, width)
        search_the_history(page)
    advice = dict(re.findall(r"reaper_(since|until)=(\S+Z)", page.inner_text("#limit")))
    assert sorted(each["pid"] for each in ask(history.with_name("db"), **advice)["events"]) == [1, 2, 3, 4, 5, 108]


def search_the_history(page):
    assert "only the newest 100,000 events" in page.inner_text("#limit")
    assert "the 5 older ones" in page.inner_text("#limit")
    assert is_on_screen(page, "#limit")
    assert cut_off(page) == []

    for query in ("user zoe", "JobId=4713", "4711_2", "pid 108", "cmd=onerror", "gpu7 ZOE"):
        page.fill("#search", query)
        assert (column(page, "Pid"), column(page, "Job")) == (["108"], ["4711_2 (4713)"]), query
    use(page, "Evidence")
    assert f"{HOSTILE} {LONG}" in page.inner_text("tr.evidence")
    assert GLOSSARY["veto"]["in use"] in page.inner_text("tr.evidence")
    assert (cut_off(page), page.locator("img").count()) == ([], 0)
    for query, pids in (("job 4711", ["1080", "108"]), ("8[1]", ["109"]), ("pid 3", [])):
        page.fill("#search", query)
        assert column(page, "Pid") == pids, query
    assert "were not searched" in page.inner_text("#list")
    page.fill("#search", "node gpu7")
    page.check("#gpu")
    assert column(page, "Pid") == ["109"]
    page.click("#tabs >> text=Nodes 1")
    assert (column(page, "Node"), column(page, "Kills"), cut_off(page)) == (["gpu7.lab"], ["8"], [])


def test_trends_have_axes_and_mark_the_periods_that_are_not_whole(show, tmp_path):
    midnight = time.time() // 86400 * 86400 - 10 * 86400
    kills = [kill(pid, time=midnight + day * 86400 + 50_000) for pid, day in enumerate((0, 2, 2, 2, 6))]
    days = [time.strftime("%Y-%m-%d", time.gmtime(midnight + day * 86400)) for day in range(7)]
    page = show(history_page(tmp_path, {"n1": kills}, since=days[0], until=f"{days[6]} 15:00"), PHONE)

    assert page.locator("figure .y-axis span").all_text_contents() == ["4", "2", "0"]
    assert page.locator("figure .x-axis span").all_text_contents() == days[::3]
    assert page.locator(".bars i").evaluate_all("all => all.map((e) => e.style.height)")[:3] == ["25%", "0%", "75%"]
    assert page.get_attribute(".partial", "title") == f"{days[6]} (unfinished): 1"
    assert (page.locator(".partial").count(), page.locator("#limit").count()) == (1, 0)
    use(page, "These figures as a table")
    assert column(page, "Kills") == ["1", "0", "0", "0", "3", "0", "1"]

    page = show(history_page(tmp_path, {}, since="1h"))
    assert "longer reaper_since" in page.inner_text("#overview")
