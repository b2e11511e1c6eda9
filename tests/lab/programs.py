"""Puts on a host what the playbook setup would, for tests that have no use for the playbook."""

from plugins.module_utils._entry.hooks import COMMAND
from plugins.plugin_utils._run import setup

# In place of a node's Python: it adds its input to /tmp/received.
COUNTING_PYTHON = '#!/bin/bash\nexec /usr/bin/python3 "$@" < <(exec tee -a /tmp/received 2>&-)\n'


def install_code(host, settings):
    for each in setup.code(settings):
        host.write(each.path, each.text)


def install_command(host, settings, scheduler):
    install_code(host, settings)
    host.write(COMMAND, "#!/usr/bin/python3 -IS\n" + setup.command(settings, scheduler), 0o755)
