# Runs as PID 1 of new PID and mount namespaces inside a lab host. It takes away what could change the machine, and
# becomes systemd.
set -e

# systemd gets cgroup2 alone: the host's own subtree. Slurm's v2 plugin refuses a machine that has v1 too, so Slurm
# gets the freezer, out of systemd's sight.
umount --recursive /sys/fs/cgroup
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir -p /run/cgroup-v1/freezer
mount -t cgroup -o freezer cgroup /run/cgroup-v1/freezer

# Only what lab.target asks for starts: nothing that sets up devices, modules, the clock or the kernel.
for directory in /usr/lib/systemd/system-generators /usr/lib/systemd/system/*.target.wants /etc/systemd/system; do
    mount -t tmpfs -o mode=755 tmpfs "$directory"
done
cd /etc/systemd/system
# The host's first PID 1 keeps /dev/log, and so the syslog.
for unit in modprobe@.service systemd-journald-audit.socket systemd-journald-dev-log.socket; do
    ln -s /dev/null "$unit"
done
cat >lab.target <<END
[Unit]
Wants=systemd-journald.service dbus.service systemd-logind.service systemd-user-sessions.service
After=systemd-journald.service dbus.service systemd-logind.service systemd-user-sessions.service
END
cd /
tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id

for path in /proc/sys /proc/sysrq-trigger; do
    [ ! -e "$path" ] || mount --bind -o ro "$path" "$path"
done
mount -o remount,bind,ro /sys
exec env -i container=lab setpriv --bounding-set=-sys_module,-sys_time,-sys_boot,-sys_rawio,-mknod,-syslog,-wake_alarm \
    /usr/lib/systemd/systemd --unit=lab.target
