"""Puts on a host what the playbook setup would, for tests that have no use for the playbook."""

from plugins.module_utils._entry.hooks import COMMAND
from plugins.plugin_utils._run import setup


def install_command(host, settings, scheduler):
    for each in setup.code(settings):
        host.write(each.path, each.text)
    host.write(COMMAND, "#!/usr/bin/python3 -I\n" + setup.command(settings, scheduler), 0o755)
