# SPDX-License-Identifier: GPL-2.0
"""Each guest serves several tests: its script leaves what it sees in files of /share."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from lab import limits, paths

from .command import lab

pytestmark = pytest.mark.suite("launcher")

# These make a user, own files as another, choose an alternative, and compile Python. The root has
# jq already, and the last is virtual.
PACKAGES = [
    f"--package={name}" for name in ("tcpdump", "at", "ed", "python3-mdurl", "jq", "libz-dev")
]
ARGUMENTS = ["two words", "$(false) `false` ; * ' \" \\", "", "--driver", "--", "a\nb", "\udcff"]
APPENDED = 'rcupdate.rcu_cpu_stall_timeout=77 words="a  b" log_buf_len=8M panic=-2'

ONE_GUEST = r"""
. /src/tests/guest/lib.sh
. /src/tests/guest/platform.sh
set -e
cd "/share/boot$LAB_KEXECS"
printf '%s\0' "$@" >arguments
echo "$LAB_DRIVER" >driver
nproc >cpus
awk '/^MemTotal/ { print $2 }' /proc/meminfo >memory
cat /proc/cmdline >cmdline
cat /sys/module/{kernel/parameters/panic,rcupdate/parameters/rcu_cpu_stall_timeout} >settings
cat ../greeting >greeting
readlink -f /usr/bin/editor >editor
((LAB_KEXECS == 0)) || exit 7

dpkg --audit >audit
id -un tcpdump >user
stat -c '%U %a' /usr/bin/at /var/spool/cron/atjobs >owners
ldconfig -p >libraries
python3 -Bv -c 'import mdurl' 2>import
tcpdump --version >tcpdump
modprobe virtio_blk
wait_for 10 "the swap disk" test -b /dev/vda
blockdev --getsize64 /dev/vda >swap
kexec_again
"""

TWO_HOSTS = r"""
. /src/tests/guest/lib.sh
set -e
echo "$1 $(nproc) $(id -un tcpdump)" >"/share/from$LAB_HOST"
meet written
cat "/share/from$((1 - LAB_HOST))" >"/share/seen$LAB_HOST"
"""


@pytest.fixture(scope="module")
def share() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=paths.CACHE) as name:
        folder = Path(name)
        shared = folder / "my files,readonly=on"
        for boot in ("boot0", "boot1"):
            (shared / boot).mkdir(parents=True)
        (shared / "greeting").write_text("from the host")
        (folder / "link").symlink_to(paths.on_host(shared))
        (folder / "script").write_text(ONE_GUEST)
        run = lab(
            folder,
            *("run", "--share", "link", *PACKAGES, "--memory", "3GiB", "script", ARGUMENTS[0]),
            *("--cpus", "3", "--driver", "c", "--sleep", "--append", APPENDED),
            *("--append", "last=1", "--", *ARGUMENTS[1:]),
        )
        assert run.returncode == 7, run.stderr
        yield shared


@pytest.fixture(params=["boot0", "boot1"], ids=["first", "after-kexec"])
def seen(share: Path, request: pytest.FixtureRequest) -> Path:
    return share / str(request.param)


def test_arguments_stay_text(seen: Path) -> None:
    assert (seen / "arguments").read_bytes().split(b"\0")[:-1] == list(map(os.fsencode, ARGUMENTS))
    assert (seen / "driver").read_text() == "c\n"


def test_share(seen: Path) -> None:
    assert (seen / "greeting").read_text() == "from the host"


def test_memory(seen: Path) -> None:
    assert 2.7 < int((seen / "memory").read_text()) / 2**20 <= 3


def test_swap_disk_is_as_large_as_the_memory(share: Path) -> None:
    assert int((share / "boot0/swap").read_text()) == 3 << 30


def test_cpus(seen: Path) -> None:
    assert (seen / "cpus").read_text() == "3\n"


def test_append(seen: Path) -> None:
    assert f" {APPENDED} last=1" in (seen / "cmdline").read_text()
    # The first overrides the lab's own panic=-1.
    assert (seen / "settings").read_text().split() == ["-2", "77"]


def test_alternatives_are_chosen(seen: Path) -> None:
    assert (seen / "editor").read_text() == "/usr/bin/ed\n"


def test_packages_are_configured(share: Path) -> None:
    seen = {file.name: file.read_text(errors="replace") for file in (share / "boot0").iterdir()}
    assert seen["audit"] == ""
    assert seen["user"] == "tcpdump\n"
    assert seen["owners"] == "daemon 6755\ndaemon 1770\n"
    assert "libpcap.so" in seen["libraries"]
    assert "libpcap version" in seen["tcpdump"]
    assert ".pyc matches /usr/lib/python3/dist-packages/mdurl/__init__.py" in seen["import"]


@pytest.mark.alone
def test_two_hosts_with_the_least_memory_and_cached_packages(share: Path) -> None:
    run = lab(
        share.parent,
        *("run", "--hosts=2", "--driver=c", "--cpus=2", f"--memory={limits.LEAST_MIB_OTHERWISE}"),
        *("--share=link", *reversed(PACKAGES), "/dev/stdin", "word"),
        stdin=TWO_HOSTS,
    )
    assert run.returncode == 0, run.stderr
    assert [(share / f"seen{host}").read_text() for host in (0, 1)] == ["word 2 tcpdump\n"] * 2
    assert "lab: installing" not in run.stderr


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("tcpd.mp", "Unable to locate package tcpd.mp"),
        ("mail-transport-agent", "is a virtual package provided by"),
        ("busybox", "would remove busybox-static, which the lab needs"),
    ],
)
def test_a_package_is_refused_with_its_cause(logs: Path, name: str, cause: str) -> None:
    run = lab(logs, "shell", "--logs=guest", "--package", name, stdin="true")
    assert run.returncode == 125
    assert cause in run.stderr
    assert not any((logs / "guest").iterdir())
