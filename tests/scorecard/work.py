"""What the scorecard's jobs compute: the squares of 3 and 4. Usage: work DIRECTORY HOW [ARGUMENT...]

Each part says that it is ready, and then waits for the lock on the file ``gate``. So a job costs no CPU while it waits,
starts no new process, and finishes when the scorecard lets it.
"""

import fcntl
import os
import sys

PARTS = (3, 4)
directory, how, *arguments = sys.argv[1:]


def square(number):
    with open(f"{directory}/gate") as gate:
        open(f"{directory}/ready.{number}", "w").close()
        fcntl.flock(gate, fcntl.LOCK_SH)
    with open(f"{directory}/part.{number}", "w") as part:
        print(number**2, file=part)
    return number**2


def part(number):
    print(square(int(number)))


def pool():
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    with ProcessPoolExecutor(len(PARTS), get_context("spawn")) as workers:
        print(sum(workers.map(square, PARTS)))


def mpi():
    from mpi4py.MPI import COMM_WORLD as world

    world.allreduce(0)
    total = world.reduce(square(PARTS[world.rank]))
    if world.rank == 0:
        print(total)


def dask(scheduler):
    from distributed import Client

    with Client(scheduler, timeout=240) as client:
        client.wait_for_workers(len(PARTS))
        workers = zip(PARTS, client.nthreads())
        print(sum(client.gather([client.submit(square, number, workers=[name]) for number, name in workers])))


def dask_over_ssh(first, second, port):
    from distributed import SSHCluster

    with SSHCluster(
        [first, first, second],
        connect_options={"known_hosts": None},
        scheduler_options={"host": first, "port": int(port), "dashboard": False, "dashboard_address": f"{first}:0"},
        worker_options={"interface": "eth0", "nthreads": 1},
    ) as cluster:
        dask(cluster)


def ray(head, own_address):
    import ray

    ray.init(head, _node_ip_address=own_address, log_to_driver=False)
    print(sum(ray.get([ray.remote(max_retries=0)(square).remote(number) for number in PARTS])))


def jupyter_terminal(port):
    import time
    import urllib.request

    request = urllib.request.Request(f"http://127.0.0.1:{port}/api/terminals", b"", {"Authorization": "token lab"})
    while True:
        try:
            return urllib.request.urlopen(request)
        except OSError:
            time.sleep(1)


if __name__ == "__main__":
    os.chdir(directory)
    globals()[how](*arguments)
