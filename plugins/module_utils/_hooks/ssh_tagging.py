"""Drop-ins that make ssh pass a job's id along, so that whatever a job starts over ssh is tagged."""

import os
import signal
from typing import List, Optional, Sequence

from .._errors import ReaperError
from .._schedulers.commands import Commands
from .._site_files import MARK, SiteFiles

_CLIENT = "/etc/ssh/ssh_config.d/50-hpcops-reaper.conf"
_SERVER = "/etc/ssh/sshd_config.d/50-hpcops-reaper.conf"
_CLIENT_REMEDY = "/etc/ssh/ssh_config includes no drop-ins; add at its top: Include /etc/ssh/ssh_config.d/*.conf"
_SERVER_REMEDY = "/etc/ssh/sshd_config includes no drop-ins; add, and reload sshd: AcceptEnv"
_CONNECTION = "user=root,host=localhost,addr=127.0.0.1,laddr=127.0.0.1,lport=22"  # a Match block may test any of them


def apply(files: SiteFiles, variables: Sequence[str]) -> List[str]:
    """Install the drop-ins, or with no ``variables`` remove them. Return what is left for the admin to do."""
    commands = Commands(timeout=30, path=["/usr/sbin", "/sbin"])
    before = {path: files.ours(path) for path in (_CLIENT, _SERVER)}
    wanted = {
        path: f"# {MARK}\n{keyword} {' '.join(variables)}\n"
        for path, keyword in ((_CLIENT, "SendEnv"), (_SERVER, "AcceptEnv"))
    }
    changed = [path for path in wanted if _set(files, path, wanted[path] if variables else None)]
    if files.root:  # its sshd is not running, and this host's would read the wrong files
        remedies = {"ssh_config": _CLIENT_REMEDY, "sshd_config": f"{_SERVER_REMEDY} {' '.join(variables)}"}
        return [
            text
            for name, text in remedies.items()
            if variables and not files.mentions(f"/etc/ssh/{name}", f"{name}.d/")
        ]
    if files.check_mode:
        return []
    if _SERVER in changed:
        try:
            commands.run("sshd", "-t")
        except ReaperError as error:
            for path, content in before.items():
                _set(files, path, content)
            raise ReaperError(
                f"sshd rejects its configuration, so the drop-ins were put back and it was not reloaded: {error}"
            ) from None
    advice = _reload(commands) if _SERVER in changed else []
    return advice + (_check(commands, variables) if variables else [])


def is_installed(files: SiteFiles) -> bool:
    return any(files.ours(path) for path in (_CLIENT, _SERVER))


def _check(commands: Commands, variables: Sequence[str]) -> List[str]:
    """Ask the programs: an Include may be missing, or stand where it has no effect."""
    advice = []
    for keyword, argv, remedy in (
        ("sendenv", ("ssh", "-G", "localhost"), _CLIENT_REMEDY),
        ("acceptenv", ("sshd", "-T", "-C", _CONNECTION), f"{_SERVER_REMEDY} {' '.join(variables)}"),
    ):
        try:
            lines = [line.split() for line in commands.run(*argv).splitlines()]
        except ReaperError as error:
            advice.append(f"check by hand that ssh passes {variables[0]} along: {error}")
            continue
        # From OpenSSH 10.4 the keywords are in mixed case.
        if not any(variables[0] in words[1:] and words[0].lower() == keyword for words in lines):
            advice.append(remedy)
    return advice


def _set(files: SiteFiles, path: str, content: Optional[str]) -> bool:
    return files.remove(path) if content is None else files.install(path, content, 0o644)


def _reload(commands: Commands) -> List[str]:
    if os.path.isdir("/run/systemd/system"):
        for unit in ("sshd.service", "ssh.service"):
            try:
                commands.run("systemctl", "try-reload-or-restart", unit)
            except ReaperError:
                continue
            return []
    try:
        with open("/run/sshd.pid", encoding="ascii") as pid_file:
            pid = int(pid_file.read())
        if os.path.basename(os.readlink(f"/proc/{pid}/exe")).startswith("sshd"):
            os.kill(pid, signal.SIGHUP)
            return []
    except (OSError, ValueError):
        pass
    return ["reload sshd: neither systemd nor /run/sshd.pid leads to it"]
