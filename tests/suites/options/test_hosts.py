# SPDX-License-Identifier: GPL-2.0
"""Clusters, as a user starts them."""

import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from lab.errors import Status
from lab.machine import MOST_HOSTS

from .command import lab

pytestmark = [pytest.mark.suite("launcher"), pytest.mark.alone]

RING = r"""
. /src/tests/guest/lib.sh
set -e
next=host$(((LAB_HOST + 1) % LAB_HOSTS))
echo "$(hostname) $(ip -br -4 address show ib0 | awk '{ print $3 }') $LAB_CARD $LAB_DRIVER" \
	"$(ssh "$next" 'echo $HOSTNAME $LAB_HOST')"
# The others must wait for the last host.
((LAB_HOST + 1 < LAB_HOSTS)) || sleep 3
touch "/shared/here$LAB_HOST"
meet all
echo "met $(ls /shared | grep -c here)"
saquery --timeout 20000 NodeRecord | grep -o "host$LAB_HOST mthca0" | uniq
"""

TOPOLOGY = """
hosts:
  host0:
  host1: {card: tavor, driver: rs}
switches: {switch0: {ports: 3}, switch1: }
cables:
  - [host0:1, switch0:3]
  - [switch1:5, host1:1]
  - [switch0:1, switch1:8]
"""

CABLES = r"""
. /src/tests/guest/lib.sh
set -e
((LAB_HOST == 0)) || exit 0
ssh host1 'echo $LAB_CARD $LAB_DRIVER'
for end in host1:1 switch0:1; do
	echo "$end in: $(smpquery -t 5000 -D nodedesc 0,1,1,5 | grep -o 'host.*')"
	model cable down $end >/dev/null
	smpquery -D nodedesc 0,1,1,5 >/dev/null 2>&1 || echo "$end out: no answer"
	model cable up $end >/dev/null
done
"""


def lines_of(host: int, output: str) -> list[str]:
    label = f"host {host}: "
    return [it.removeprefix(label) for it in output.splitlines() if it.startswith(label)]


def test_the_largest_cluster(logs: Path) -> None:
    words = (f"--hosts={MOST_HOSTS}", "--switch", "--driver=mixed", "--peer-card=tavor")
    run = lab(logs, "run", *words, "/dev/stdin", stdin=RING)
    assert run.returncode == 0, run.stderr
    for host in range(MOST_HOSTS):
        kind, peer = ("sinai c", "tavor rs")[host % 2], (host + 1) % MOST_HOSTS
        first = f"host{host} 192.0.2.{host + 1}/24 {kind} host{peer} {peer}"
        assert lines_of(host, run.stdout) == [first, f"met {MOST_HOSTS}", f"host{host} mthca0"]


def test_a_topology_and_its_cables(logs: Path) -> None:
    (logs / "my fabric.yaml").write_text(TOPOLOGY)
    run = lab(logs, "shell", "--topology", "my fabric.yaml", "--driver=c", stdin=CABLES)
    assert run.returncode == 0, run.stderr
    assert lines_of(0, run.stdout) == [
        "tavor rs",
        *("host1:1 in: host1 mthca0", "host1:1 out: no answer"),
        *("switch0:1 in: host1 mthca0", "switch0:1 out: no answer"),
    ]


def test_a_warning_on_a_host_whose_script_has_ended_fails_the_run(logs: Path) -> None:
    script = r"""
        . /src/tests/guest/lib.sh
        ((LAB_HOST == 0)) || exit 3
        (meet never) || ssh host1 'echo "BUG: on an idle host" >/dev/kmsg'
    """
    run = lab(logs, "shell", "--hosts=2", "--switch", "--driver=c", stdin=script)
    assert run.returncode == Status.KERNEL_REPORT, run.stderr
    assert "the script of host 1 ended with status 3" in run.stderr
    assert "host 1 has ended without coming to 'never'" in run.stderr
    assert "host 1: kernel warning: BUG: on an idle host" in run.stderr


def test_the_shell_is_on_host_0(logs: Path) -> None:
    keyboard, terminal = pty.openpty()
    command = [sys.executable, "-m", "launcher", "shell", "--hosts=2", "--switch", "--driver=c"]
    shown = b""
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal) as shell:
        os.close(terminal)
        for awaited, answer in (
            (b"host0:/tmp# ", b"wait_for 0 nothing false; exit 1\n"),
            (b"FAIL: waited 0 s", b"ssh -n host1 'echo on $HOSTNAME'; exit 7\n"),
            (b"on host1", b""),
        ):
            # This raises OSError if the lab ends first.
            while awaited not in shown:
                shown += os.read(keyboard, 4096)
            os.write(keyboard, answer)
    os.close(keyboard)
    assert shell.returncode == 7, shown
