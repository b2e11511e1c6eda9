"""The command's arguments, its output and its exit status."""

import argparse
import json
import os
import re
import sys
from typing import Any, Dict, List, NamedTuple, Optional, Sequence

from .._errors import ReaperError
from .._judge.overrule import VETOES
from .._judge.traces import ANY_ID
from .._policy import policy_from
from .._text import printable
from . import cleanup, done, explain, glance, log, status
from .survey import Config, Survey, survey

VERSION = 1  # of the JSON
_NOT_FOUND, _FAULT, _USAGE, _INTERRUPTED = 1, status.EXIT_STATUS["unknown"], 64, 130
_MAX_TIMEOUT = 3600
_STATUSES = """exit status, for the first of these that holds and is in --fail-on:
  2  survivors  processes have outlived SIGKILL
  1  leftovers  ended jobs have processes here
  3  unknown    the scheduler gave no answer, or the node could not be read
  4  strays     there are processes that no job claims
  5  residue    there are leftover files, segments or cgroups
  6  gpu_held   something that no live job claims holds a GPU
It is 0 otherwise, and 64 for wrong arguments.

for NHC: check_cmd_status -t 30 -r 0 /usr/local/sbin/hpcops-reaper status --offline --fail-on survivors"""
_ENDINGS = """exit status:
  0  nothing is left that it may kill; what it has spared is listed
  1  with --check or in a pilot, there is something to kill or remove
  2  processes have outlived SIGKILL, or could not be killed
  3  the scheduler is in doubt, the node is not known to be clean, or its state could not be changed"""


class _Output(NamedTuple):
    document: Dict[str, Any]
    lines: List[str]
    exit_status: int = 0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> Any:
        """argparse would exit 2, which means survivors."""
        self.exit(_USAGE, f"{self.format_usage()}{self.prog}: {printable(message)}\n")


def run(config: Config, argv: Sequence[str]) -> int:
    parser = _parser(config)
    arguments = parser.parse_args(argv)
    if arguments.run is _cleanup and arguments.overrule and not arguments.job:
        parser.error("--overrule needs --job")
    if (
        arguments.run is _cleanup
        and arguments.detach
        and (arguments.ask or arguments.check or arguments.job or arguments.json)
    ):
        parser.error("--detach goes with no option but --timeout")
    try:
        output: _Output = arguments.run(config, arguments)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception as error:  # a traceback would exit 1, which means leftovers
        message = str(error) if isinstance(error, ReaperError) else f"{type(error).__name__}: {error}"
        print(f"hpcops-reaper: {printable(message)}", file=sys.stderr)
        fails = arguments.run is not _status or "unknown" in arguments.fail_on
        output = _Output({"error": message}, [], _FAULT if fails else 0)
    lines = [json.dumps({"version": VERSION, **output.document})] if arguments.json else map(printable, output.lines)
    _print("".join(line + "\n" for line in lines))
    return output.exit_status


def _print(text: str) -> None:
    """Under LANG=C, Python 3.6 can print only ASCII."""
    try:
        sys.stdout.buffer.write(text.encode(sys.stdout.encoding, "backslashreplace"))
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as head, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _survey(config: Config, arguments: argparse.Namespace) -> Survey:
    return survey(config, None if arguments.offline else arguments.timeout, with_residue=arguments.run is _status)


def _status(config: Config, arguments: argparse.Namespace) -> _Output:
    found = _survey(config, arguments)
    exit_status = status.exit_status(status.conditions(found), arguments.fail_on)
    return _Output(status.document(found), status.lines(found, arguments.all), exit_status)


def _explain(config: Config, arguments: argparse.Namespace) -> _Output:
    found = _survey(config, arguments)
    told = explain.explain(arguments.pid, found)
    return _Output(explain.document(told, found), explain.lines(told, found), _NOT_FOUND if told.is_empty else 0)


def _cleanup(config: Config, arguments: argparse.Namespace) -> _Output:
    if os.geteuid() != 0:
        raise ReaperError("only root can clean the node; status shows what you have left here")
    if arguments.detach:
        return _Output({}, [], glance.in_the_background({**config, "scheduler_timeout": arguments.timeout}))
    seen = glance.Glance(policy_from(config))
    if not (arguments.ask or arguments.check or arguments.job or seen.is_due(is_periodic=False)):
        result = done.Result(os.uname().nodename, "cleanup", notes=[glance.NOTHING])
        return _Output(done.document(result), [f"{result.host}: {glance.NOTHING}"])
    jobs, vetoes = ([each for given in lists for each in given] for lists in (arguments.job, arguments.overrule))
    result = cleanup.clean(config, cleanup.Request(arguments.timeout, arguments.check, jobs, vetoes), seen)
    return _Output(done.document(result), done.lines(result), done.exit_status(result))


def _log(_config: Config, arguments: argparse.Namespace) -> _Output:
    events = log.matching(arguments.user, arguments.job, arguments.pid)
    last = events if arguments.all else events[-arguments.lines :]
    earlier = len(events) - len(last)
    lines = [f"({earlier} before these; --all shows them)"] * bool(earlier) + log.lines(last)
    document = {"events": [event._asdict() for event in last], "earlier": earlier}
    return _Output(document, lines or ["The log has no such event."])


def _parser(config: Config) -> _Parser:
    top = _Parser(
        prog="hpcops-reaper",
        description="Shows what ended jobs have left on this node. Users see only their own. Root can clean up.",
    )
    top.add_argument("--json", action="store_true", help="print one JSON object")
    commands = top.add_subparsers(dest="command", metavar="COMMAND")
    commands.required = True

    def command(name: str, run: object, purpose: str, epilog: Optional[str] = None) -> argparse.ArgumentParser:
        style = argparse.RawDescriptionHelpFormatter
        parser = commands.add_parser(name, help=purpose, description=purpose, epilog=epilog, formatter_class=style)
        parser.set_defaults(run=run)
        parser.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print one JSON object")
        if run in (_status, _explain):
            parser.add_argument("--offline", action="store_true", help="do not ask the scheduler; every job is live")
        if run is not _log:
            parser.add_argument(
                "--timeout",
                type=_seconds,
                default=config["scheduler_timeout"],
                metavar="SECONDS",
                help="the longest wait for each of the scheduler's commands (default: %(default)g)",
            )
        return parser

    parser = command("status", _status, "what is here, what it holds, and the verdicts", _STATUSES)
    parser.add_argument("--all", action="store_true", help="give every process a row, those of live jobs too")
    parser.add_argument(
        "--fail-on",
        type=_conditions,
        default=status.USUAL_FAILURES,
        metavar="LIST",
        help=f"what gives an exit status above 0, or none (default: {','.join(status.USUAL_FAILURES)})",
    )
    parser = command("explain", _explain, "the verdict on one process and its evidence, or why it was killed")
    parser.add_argument("pid", type=_positive, metavar="PID")
    parser = command(
        "cleanup", _cleanup, "kill the leftovers as a sweep would, and drain the node if it must", _ENDINGS
    )
    parser.add_argument("--check", action="store_true", help="only say what it would do")
    parser.add_argument("--job", type=_jobs, action="append", default=[], metavar="IDS", help="only these ended jobs")
    parser.add_argument(
        "--overrule",
        type=_vetoes,
        action="append",
        default=[],
        metavar="VETOES",
        help="vetoes that do not count for --job: in_use, shared_server, login",
    )
    parser.add_argument("--ask", action="store_true", help="ask the scheduler even if nothing looks left over")
    parser.add_argument("--detach", action="store_true", help="for a timer or a health check: work in the background")
    parser = command("log", _log, "what the hooks, the cleanups and the sweeps have done here, oldest first")
    parser.add_argument("--user", help="only this user's, by name or uid")
    parser.add_argument("--job", help="only this job's")
    parser.add_argument("--pid", type=_positive, help="only this pid's")
    parser.add_argument(
        "-n", "--lines", type=_positive, default=50, metavar="N", help="the last N events (default: 50)"
    )
    parser.add_argument("--all", action="store_true", help="all events")
    return top


def _positive(text: str) -> int:
    if not (text.strip().isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _seconds(text: str) -> float:
    if not (text.strip().replace(".", "", 1).isdecimal() and 0 < float(text) <= _MAX_TIMEOUT):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0 and up to {_MAX_TIMEOUT}")
    return float(text)


def _jobs(text: str) -> List[str]:
    jobs = text.replace(",", " ").split()
    if not (jobs and all(re.fullmatch(f"(?=.{{1,200}}$){ANY_ID}", job) for job in jobs)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of jobs' ids")
    return jobs


def _vetoes(text: str) -> List[str]:
    joined = re.sub("(in|shared)[ -](use|server)", r"\1_\2", text.lower())
    names = [name.replace("_", " ") for name in re.split(r"[\s,]+", joined.strip())]
    if not (names and set(names) <= set(VETOES)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of in_use, shared_server and login")
    return names


def _conditions(text: str) -> List[str]:
    names = text.lower().replace(",", " ").split()
    if names != ["none"] and not (names and set(names) <= set(status.EXIT_STATUS)):
        raise argparse.ArgumentTypeError(f"{text!r} is neither none nor a list of {', '.join(status.EXIT_STATUS)}")
    return names
