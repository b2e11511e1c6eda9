"""Debian's real slurmdbd and MariaDB, on a host of their own."""

from .hosts import wait_for

HOST = "db"
VERSION = "24.11"  # only trixie has its packages
SLURM_CONFIG = {"AccountingStorageType": "accounting_storage/slurmdbd", "AccountingStorageHost": HOST}
CONFIG = """DbdHost={host}
SlurmUser={user}
PidFile=/tmp/slurmdbd.pid
LogFile=/tmp/slurmdbd.log
StorageType=accounting_storage/mysql
StorageUser=root
"""
# /var/spool is in memory.
MARIADB = "--no-defaults --user=root --datadir=/var/spool/db --innodb-log-file-size=8M --innodb-use-native-aio=0"


class Accounting:
    def __init__(self, host, slurm_user):
        self.host, self._user = host, slurm_user

    def install(self):
        self.host.write("/etc/slurm/slurmdbd.conf", CONFIG.format(host=HOST, user=self._user), 0o600)
        self.host.daemons(
            f"chown {self._user} /etc/slurm/slurmdbd.conf; mkdir -p /run/mysqld; mariadb-install-db {MARIADB}; "
            f"setsid -f mariadbd {MARIADB} --skip-networking --skip-grant-tables"
        )
        wait_for(self.host.path("/run/mysqld/mysqld.sock").exists, "MariaDB", 90)
        # slurmdbd would make it after a failed login, which leaves MariaDB's client library refusing every result.
        self.host.run("mariadb -e 'create database slurm_acct_db'")
        self.start()

    def start(self):
        self.host.daemons("slurmdbd")
        wait_for(lambda: self.host.run("sacctmgr -n list cluster", check=False).returncode == 0, "slurmdbd", 90)

    @property
    def process(self):
        return self.host.find("slurmdbd")

    def stop(self):
        """Its clients are then refused at once."""
        process = self.process
        self.host.signal(process, "KILL")
        wait_for(lambda: not process.alive, "slurmdbd to end")

    def freeze(self):
        """Its clients then connect, and get no answer."""
        self.host.freeze(self.process)

    def thaw(self):
        self.host.thaw()

    def wait_until(self, job, state):
        """slurmctld sends its records a moment after the event."""

        def recorded():
            return state in self.host.run(f"sacct -anXPD -j {job} -o State").stdout.split()

        wait_for(recorded, f"accounting to record job {job} as {state}")
