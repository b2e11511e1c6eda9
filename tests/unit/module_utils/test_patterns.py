from plugins.module_utils._patterns import Patterns
from plugins.module_utils._policy import SHARED_SERVERS
from plugins.module_utils._text import MAX_COMMAND, shorten

SLOW = "/ssh" * 512 + " -a" * 675


def test_one_users_slow_lines_are_undecided_and_leave_anothers_decided():
    lines = [*((2001, f"{number}{SLOW}") for number in range(2000)), (2002, f"{SLOW}x")]
    found = Patterns(["(/.*)+x"]).search(lines)
    assert {found[line] for line in lines[:-1]} == {None}
    assert found[lines[-1]] is True


def test_default_patterns_decide_the_longest_lines():
    lines = [
        (uid, line[:4096])
        for uid, line in enumerate((SLOW, "ssh" + " -a" * 2000, "/" * 5000, "ssh: " * 999, "/screen/x"))
    ]
    assert set(Patterns(SHARED_SERVERS).search(lines).values()) == {False}


def test_default_patterns_need_none_of_a_users_time(monkeypatch):
    monkeypatch.setattr("plugins.module_utils._patterns._FOR_ONE_USER", 0)
    found = Patterns(SHARED_SERVERS).search([(2001, SLOW), (2001, "tmux new")])
    assert found == {(2001, SLOW): False, (2001, "tmux new"): True}


def test_sites_pattern_may_be_in_the_part_of_a_command_that_was_cut_off():
    lines = [(2001, shorten(f"java -cp {'a.jar:' * count} org.Server", MAX_COMMAND)) for count in (1, 1000)]
    assert [Patterns(["org.Server"]).search(lines)[each] for each in lines] == [True, None]
