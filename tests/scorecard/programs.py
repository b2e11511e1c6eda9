"""The scorecard's programs, each started as its users would start it. A script leaves 25 in the file ``result``.

A script runs in a directory of its own. It has ``$first`` and ``$second``, its job's nodes, with ``$first_address`` and
``$second_address``; five free ports from ``$port``; and ``$python``, which has the packages from PyPI.
"""

from dataclasses import dataclass

FUNCTIONS = """
parts() { work $PWD part 3 & work $PWD part 4; wait $!; }
total() { awk '{ sum += $NF } END { print sum }' >result; }
pause() { flock -s gate true; }
collect() { pause; until [ -s part.3 -a -s part.4 ]; do sleep 0.2; done; cat part.? | total; }
detach() { setsid -f "$@" </dev/null >>log 2>&1; }
"""
OTHER_JOB = "parts | total"


@dataclass(frozen=True)
class Program:
    title: str
    script: str
    one_node: bool = False  # it runs on the first node; or, if that is to crash, in a step on the second
    person: str = ""  # what a person on the login node runs over ssh on the job's node
    interactive: bool = False  # under salloc and srun --pty
    other_job: bool = False  # its owner always has a later job on the node


@dataclass(frozen=True)
class Service:
    """An ended job has left ``server`` on the first node, and a live job runs ``client``."""

    title: str
    server: str
    client: str
    same_node: bool = False  # the client is on the first node, and not on the second


REDIS = """
redis-server --daemonize yes --bind $first_address --port $port --protected-mode no --save '' --pidfile $PWD/pid
until redis-cli -h $first -p $port ping; do sleep 0.2; done
"""
REDIS_CLIENT = "parts | sed 's/^/incrby total /' | redis-cli -h $first -p $port | tail -n 1 | total"
POSTGRESQL = """
PATH=$PATH:$(echo /usr/lib/postgresql/*/bin)
initdb --no-sync --auth=trust /tmp/pg$port
echo 'host all all samenet trust' >>/tmp/pg$port/pg_hba.conf
pg_ctl -D /tmp/pg$port -l postgresql.log -o "-h $first -p $port -k /tmp -F -B 8MB" start
"""
POSTGRESQL_CLIENT = """
{ echo 'create table t (n int);'; parts | sed 's/.*/insert into t values (&);/'; echo 'select sum(n) from t;'; } |
    psql -qAt -h $first -p $port postgres | total
"""
# On a busy machine a raylet may give up waiting for its agents. Fixed ports spare it one wait, and it gets three tries.
RAY = """
settings="RAY_TMPDIR=/tmp/ray$port RAY_USAGE_STATS_ENABLED=0 RAY_AUTH_MODE=token RAY_AUTH_TOKEN=lab$port"
settings+=" RAY_agent_register_timeout_ms=180000"
export $settings
ray="env $settings ray start --disable-usage-stats --num-gpus=0 \
    --object-store-memory=80000000 --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=$((port + 1)) \
    --dashboard-agent-grpc-port=$((port + 2)) --runtime-env-agent-port=$((port + 3)) \
    --metrics-export-port=$((port + 4))"
again() { (set -m; for try in 1 2 3; do "$@" & wait $! && exit; kill -KILL -$!; done; exit 1) || exit; }
head="again $ray --head --port=$port --node-ip-address=$first_address --include-dashboard=false"
worker="$ray --address=$first_address:$port --node-ip-address=$second_address"
"""
DASK = """
detach dask scheduler --host $first --port $port --no-dashboard --dashboard-address $first:0
worker="dask worker $first:$port --interface eth0 --nthreads 1 --no-dashboard"
detach $worker
"""
DASK_CLIENT = "$python $work $PWD dask $first:$port | total"
TMUX = 'tmux new -d -s job$port "work $PWD part 3" \\; new-window "work $PWD part 4"'

PROGRAMS = {
    "openmpi": Program(
        "Open MPI over ssh",
        "mpirun.openmpi --prtemca plm ssh --prtemca ras ^slurm --mca pml ob1 --mca btl self,tcp --bind-to none "
        "--host $first,$second -x MPI4PY_MPIABI=openmpi $python $work $PWD mpi | total",
    ),
    "mpich": Program(
        "MPICH over ssh, beside another job",
        "env -u HYDRA_LAUNCHER_EXTRA_ARGS mpiexec.mpich -launcher ssh -hosts $first,$second -n 2 "
        "-genv MPI4PY_MPIABI mpich -genv UCX_TLS self,tcp $python $work $PWD mpi | total",
        other_job=True,
    ),
    "parallel": Program(
        "GNU parallel `--sshlogin`", "parallel --jobs 1 --sshlogin $first,$second work $PWD part ::: 3 4 | total"
    ),
    "pdsh": Program("pdsh", 'pdsh -R ssh -w $first,$second "work $PWD part \\$((3 + %n))" | total'),
    "dask": Program("Dask `SSHCluster`", "$python $work $PWD dask_over_ssh $first $second $port | total"),
    "ray": Program(
        "Ray, with a worker over ssh",
        RAY + "$head --num-cpus=1; again ssh $second $worker --num-cpus=1\n"
        "$python $work $PWD ray $first_address:$port $first_address | tail -n 1 | total",
    ),
    "redis": Program("Redis `--daemonize`", REDIS + REDIS_CLIENT, one_node=True),
    "postgresql": Program("PostgreSQL", POSTGRESQL + POSTGRESQL_CLIENT, one_node=True),
    "pool": Program("Python process pool, in the background", "(work $PWD pool >>log &); collect", one_node=True),
    "screen": Program("screen", "for n in 3 4; do screen -dm work $PWD part $n; done; collect", one_node=True),
    "tmux": Program(
        "tmux under `srun --pty`, beside another job",
        TMUX + "; tmux attach -t job$port >&0; collect",
        one_node=True,
        interactive=True,
        other_job=True,
    ),
    "ssh-tmux": Program(
        "tmux that the job starts over ssh",
        'for n in 3 4; do ssh $second "tmux new -d work $PWD part $n"; done; collect',
    ),
    "apptainer": Program(
        "Apptainer instance",
        """
        export XDG_RUNTIME_DIR=/run/user/$UID DBUS_SESSION_BUS_ADDRESS=unix:path=/run/user/$UID/bus
        mkdir -p box/{.singularity.d,usr,etc,home,tmp,var/tmp,proc,sys,dev}; touch box/etc/{passwd,group}
        ln -s usr/bin usr/lib usr/lib64 box
        cp $work work.py
        printf '#!/bin/sh\\nfor n in 3 4; do python3 %s part $n & done; wait\\n' "$PWD/work.py $PWD" >start
        install start box/.singularity.d/startscript
        apptainer instance start --bind /usr box job$port; collect
        """,
        one_node=True,
    ),
    "person-tmux": Program("A person's detached tmux", "collect", one_node=True, person=TMUX),
    "person-jupyter": Program(
        "A person's Jupyter, with a terminal",
        "collect",
        one_node=True,
        person="""
        echo 'work $PWD part 3 & work $PWD part 4' >terminal.rc
        detach jupyter-server --ip=127.0.0.1 --port=$port --no-browser --IdentityProvider.token=lab \
            --ServerApp.terminado_settings='{"shell_command": ["bash", "--rcfile", "terminal.rc"]}'
        work $PWD jupyter_terminal $port
        """,
    ),
}
SERVICES = {
    "ray": Service(
        "Ray, used from another node",
        RAY + "$head --num-cpus=2",
        RAY + "again $worker --num-cpus=0\n"
        "$python $work $PWD ray $first_address:$port $second_address | tail -n 1 | total",
    ),
    "dask": Service("Dask, used from another node", DASK + "detach $worker", DASK_CLIENT),
    "postgresql": Service("PostgreSQL, used from another node", POSTGRESQL, POSTGRESQL_CLIENT),
    "redis": Service("Redis, used from another node", REDIS, REDIS_CLIENT),
    "dask-near": Service(
        "Dask with workers on both nodes, used on its scheduler's node",
        DASK + 'ssh $second "setsid -f $worker </dev/null >/dev/null 2>&1"',
        DASK_CLIENT,
        same_node=True,
    ),
}
