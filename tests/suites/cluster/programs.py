# SPDX-License-Identifier: GPL-2.0
"""cluster-mpi and cluster-fabtests: programs that nobody here wrote, with their data on verbs."""

from collections.abc import Iterator
from pathlib import Path

from lab.machine import Machine
from lab.parts import prepare
from lab.results import Result

from .session import cluster

MPIS = {"openmpi": "Open MPI", "mpich": "MPICH"}


def mpi(logs: Path, *machines: Machine) -> Iterator[Result]:
    mpi4py = prepare("mpi4py")
    with cluster(machines, logs, "jobs") as session:
        for name, title in MPIS.items():
            session.run("sort_keys", name)
            session.run("mpi4py_checks", name, mpi4py)
            yield Result(f"{title} over UCX sorts, and passes mpi4py's tests", True)
        session.run("hpcc_checks")
        yield Result("hpcc finds its results right", True)
        session.run("ucx_perftests")
        yield Result("ucx_perftest runs over RC and UD", True)
    yield Result("clean unload", True)


def fabtests(logs: Path, *machines: Machine) -> Iterator[Result]:
    folder = prepare("fabtests")
    with cluster(machines, logs, "fabtests") as session:
        session.run("pingpong")
        yield Result("fi_pingpong's rdm endpoint needs a smaller universe", True)
        for provider in ("verbs", "verbs;ofi_rxm"):
            session.run("provider", folder, provider)
            yield Result(f"fabtests on {provider} end as listed", True)
    yield Result("clean unload", True)
