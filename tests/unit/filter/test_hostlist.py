import json
from pathlib import Path

import pytest
from ansible.errors import AnsibleError
from hypothesis import given
from hypothesis import strategies as st

from plugins.filter.hostlist import hostlist_compress, hostlist_expand

RECORDING = Path(__file__).parents[2] / "recordings/slurm/hostlists.jsonl"
CASES = [json.loads(line) for line in RECORDING.read_text().splitlines()]
names = st.from_regex(r"(n|gpu-|r1n|)[0-9]{0,3}(-ib|\.x|)", fullmatch=True).filter(bool)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["input"][:30])
def test_expands_as_scontrol_does(case):
    if "error" in case:
        with pytest.raises(AnsibleError):
            hostlist_expand(case["input"])
    else:
        assert hostlist_expand(case["input"]) == case["hosts"]


@given(st.lists(names))
def test_expanding_a_compressed_list_gives_the_same_names(hosts):
    assert hostlist_expand(hostlist_compress(hosts)) == hosts


@given(st.integers(0, 120), st.integers(2, 50), st.integers(1, 4))
def test_run_of_numbers_folds_into_one_range(low, count, width):
    hosts = [f"n{number:0{width}}" for number in range(low, low + count)]
    assert hostlist_compress(hosts) == f"n[{hosts[0][1:]}-{hosts[-1][1:]}]"


@given(st.text("n1-,[] 0\n", max_size=12))
def test_any_text_expands_or_is_refused(text):
    try:
        hosts = hostlist_expand(text)
    except AnsibleError:
        return
    assert not set("".join(hosts)) & set("[], \n")


def test_takes_text_after_a_bracket_crlf_and_lists():
    assert hostlist_expand(["n[1-2]-ib\r\nm1", "k[7]"]) == ["n1-ib", "n2-ib", "m1", "k7"]
    assert hostlist_compress("n1, n2 n3") == "n[1-3]"


@pytest.mark.parametrize(("text", "fragment"), [("a,n[1", "'n[1'"), ("a,n1]", "'n1]'"), ("n[[1]]", "'n[[1]]'")])
def test_unbalanced_bracket_is_shown(text, fragment):
    with pytest.raises(AnsibleError, match="unbalanced") as error:
        hostlist_expand(text)
    assert fragment in str(error.value)


@pytest.mark.parametrize(
    "text", ["n[0-1000000]", "n[1-99999999999999]", "r[1-1001]n[1-1000]", "a[1-600000],b[1-600000]"]
)
def test_refuses_more_than_a_million_names(text):
    with pytest.raises(AnsibleError, match="more than 1,000,000"):
        hostlist_expand(text)


@pytest.mark.parametrize("value", [None, {"n1": 1}, [["n1"]], ["n[1"], ["a b"]])
def test_refuses_what_is_no_list_of_names(value):
    with pytest.raises(AnsibleError):
        hostlist_compress(value)
