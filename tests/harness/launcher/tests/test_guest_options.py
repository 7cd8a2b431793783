# SPDX-License-Identifier: GPL-2.0
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from lab import build, limits, packages, paths
from lab.machine import KERNELS, Machine
from launcher import guests
from launcher.__main__ import main, make_parser

HOST_MIB = 8192


@pytest.fixture(autouse=True)
def host(tmp_path, monkeypatch):
    """A host with a script and two folders, on which it is a failure to build or boot."""

    def too_late(*arguments, **_):
        pytest.fail(f"work began on {arguments}")

    (tmp_path / "home/a, b").mkdir(parents=True)
    (tmp_path / "home/other").mkdir()
    (tmp_path / "home/link").symlink_to("/home/a, b")
    (tmp_path / "home/dangling").symlink_to("nowhere")
    (tmp_path / "home/s.sh").write_text("true\n")
    monkeypatch.setattr(paths, "HOST", tmp_path)
    monkeypatch.setenv("LAB_HOST_CWD", "/home")
    monkeypatch.setenv("LAB_HOST_CHECKOUT", "/checkout")
    monkeypatch.setattr(limits, "host_mebibytes", lambda: HOST_MIB)
    monkeypatch.setattr(build, "kernel", too_late)
    monkeypatch.setattr(packages, "prepare", too_late)
    monkeypatch.setattr(guests, "Launch", too_late)
    return tmp_path


def machines(*words):
    return guests.machines(make_parser().parse_args(words))


def value_of(flag, machine):
    command = machine.qemu_command(Path("image"), Path("work"), Path("logs"), terminal=False)
    return [command[n + 1] for n, word in enumerate(command) if word == flag]


@pytest.mark.parametrize(
    ("words", "driver", "arguments"),
    [
        (["s.sh"], "rs", []),
        (["s.sh", "--driver", "c"], "c", []),
        (["--driver", "c", "s.sh", "a", "b c"], "c", ["a", "b c"]),
        (["s.sh", "a", "--driver", "c", "b", "--iommu", ""], "c", ["a", "b", ""]),
        (["s.sh", "--", "--driver", "c"], "rs", ["--driver", "c"]),
        (["--", "s.sh", "--driver", "c"], "rs", ["--driver", "c"]),
        (["s.sh", "a", "--driver=c", "--", "-h", "--", "b"], "c", ["a", "-h", "--", "b"]),
        (["s.sh", "--", "--"], "rs", ["--"]),
    ],
)
def test_options_end_at_two_dashes(words, driver, arguments):
    options = make_parser().parse_args(["run", *words])
    assert options.script == ("s.sh", b"true\n")
    assert (options.driver, options.arguments) == (driver, arguments)


@pytest.mark.parametrize(
    ("size", "mib"),
    [
        *((size, 4096) for size in ("4G", "4g", "4GB", "4GiB", "4 GiB", "4096", "4096M")),
        ("512M", 512),
        ("524288k", 512),
        ("1.5G", 1536),
        ("0.7G", 716),
        ("8G", HOST_MIB),
    ],
)
def test_sizes(size, mib):
    (machine,) = machines("shell", "--memory", size)
    assert value_of("-m", machine) == [f"{mib}M"]


@pytest.mark.parametrize(("size", "split"), [("1023M", False), ("1G", True), ("8G", True)])
def test_only_a_small_memory_is_all_below_4_gib(size: str, split: bool) -> None:
    (machine,) = machines("shell", "--memory", size)
    assert value_of("-machine", machine)[0].endswith(",max-ram-below-4g=512M") == split


def test_each_of_two_hosts_gets_all(host):
    flags = ["--hosts=2", "--cpus=3", "--memory=4G", "--share=link", "--append=a=1"]
    both = machines("run", "s.sh", *flags)
    given = [(it.cpus, it.memory_mib, it.share, it.append) for it in both]
    assert given == [(3, 4096, host / "home/a, b", ("a=1",))] * 2


@pytest.mark.parametrize(("words", "mode"), [([], "single"), (["--threads"], "multi")])
def test_threads(words, mode, monkeypatch):
    monkeypatch.delenv("LAB_ONE_THREAD", raising=False)
    (machine,) = machines("shell", *words)
    assert value_of("-accel", machine) == [f"tcg,thread={mode}"]


def test_one_folder_may_be_named_twice():
    (machine,) = machines("shell", "--share", "link", "--share", "a, b/")
    assert "/home/a,, b,readonly=off" in value_of("-virtfs", machine)[-1]


def test_appended_arguments_come_last_and_keep_their_quotes():
    (machine,) = machines("shell", "--append", ' a="b  c"\nd\'s ', "--append=", "--append=e=-1")
    assert value_of("-append", machine)[0].endswith(' a="b  c" d\'s e=-1')


def test_the_longest_command_line_fits(monkeypatch):
    monkeypatch.setattr(Machine, "root", Path("/cache/arm64-root-123456789abc"))
    given = {
        "append": ("a" * limits.APPEND_BYTES,),
        "share": Path("/share"),
        "layer": Path("/cache/debs-123456789abc/layer"),
        "host": 1,
        "switch": True,
    }
    for kernel in KERNELS:
        extras = dict.fromkeys(("iommu", "root_ports", "sleep"), kernel in ("stock", "debug"))
        machine = Machine(kernel, "c" if kernel == "arm64" else "rs", "sinai", **given, **extras)
        assert len(" ".join([*machine.kernel_arguments(), "LAB_RESUME=999,999"])) < 2048


def test_debians_kernel_is_asked_for_its_own_number_of_cpus(host, monkeypatch):
    (host / "build").mkdir()
    (host / "build/.config").write_text("CONFIG_NR_CPUS_DEFAULT=64\nCONFIG_NR_CPUS=12\n")
    monkeypatch.setattr(build, "kernel", lambda _: build.Kernel(host))
    assert machines("shell", "--cpus=12")[0].cpus == 12
    with pytest.raises(guests.LabError, match="NR_CPUS=12"):
        machines("shell", "--cpus=13")


@pytest.mark.parametrize(
    "name", ["ed", "g++", "libstdc++6", "python3.13", "jq/trixie-backports", "at=1:3.2~b+1-2"]
)
def test_package_names(name):
    assert make_parser().parse_args(["shell", "--package", name]).package == [name]


REFUSALS = [
    (["--share=missing"], "missing: No such file or directory"),
    (["--share=dangling"], "dangling: No such file or directory"),
    (["--share=s.sh"], "s.sh: Not a directory"),
    (["--share="], "name is empty"),
    (["--share=link", "--share=other"], "only one folder"),
    *(
        ([f"--package={name}"], f"'{name}' is not the name of one Debian package")
        for name in ("", "a,b", "ed jq", "-y", "jq-", "lib*", "?essential", "./x.deb", "GDB")
    ),
    *(
        ([f"--memory={size}"], f"'{size}' is not a size")
        for size in ("", "G", "lots", "-1G", "4X", "1,5G", "1e3", "4096B")
    ),
    *(
        ([f"--seed={seed}"], f"'{seed}' is not a number from 0 to 2147483647")
        for seed in ("", "-1", "1.5", "one", "2147483648")
    ),
    (["--memory=0"], "0 MiB is too little"),
    (["--memory=4"], "4 MiB is too little"),
    (["--memory=300M", "--kernel=debug"], "the debug kernel needs"),
    (["--memory=8193"], "more than this host's 8192 MiB"),
    (["--memory=1T"], "1048576 MiB is more than"),
    *(
        ([f"--cpus={number}"], f"'{number}' is not a number of CPUs from 1 to 255")
        for number in ("", "0", "-1", "1.5", "two", "256")
    ),
    (["--cpus=9", "--kernel=debug"], "the debug kernel has NR_CPUS=8"),
    (["--cpus=9", "--kernel=arm64"], "the arm64 kernel has NR_CPUS=8"),
    (["--cpus=2", "--kernel=small"], "the small kernel has NR_CPUS=1"),
    (['--append=a="b'], "quote that is not closed"),
    (["--append=a -- b"], "'--' begins with a dash"),
    (["--append=--quiet"], "'--quiet' begins with a dash"),
    (["--append", "-quiet"], "--append: expected one argument"),
    (["--append=a LAB_ROOT=/"], "LAB_ROOT is for the lab to set"),
    (['--append=a="\n"'], "not printable"),
    (["--append=" + "a" * 700] * 2, "1401 bytes are too many"),
    (["--append=" + "é" * 701], "1402 bytes are too many"),
    (["--kernel=arm64", "--iommu"], "has no IOMMU"),
    (["--hosts=3"], "--hosts 3 needs --switch"),
    (["--hosts=9", "--switch"], "--hosts: invalid choice"),
    (["--hosts=8", "--switch", "--memory=2G"], "for each of 8 guests is more than"),
    (["--topology=missing"], "missing: No such file or directory"),
    (["--topology=s.sh"], "s.sh:1: a topology is made of entries"),
    (["--topology=s.sh", "--switch"], "takes the place of --hosts and --switch"),
]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        *((["shell", *words], cause) for words, cause in REFUSALS),
        *((["run", "s.sh", *words], cause) for words, cause in REFUSALS),
        (["run", "s.sh", "--hosts=2", "--memory=5G"], "for each of 2 guests is more than"),
        (["run", "s.sh", "--peer-driver=c"], "need --hosts 2"),
        (["run", "s.sh", "a", "-x"], "no option -x; if it is the script's, put -- before it"),
        (["run"], "required: SCRIPT"),
        (["shell", "a"], "unrecognized arguments: a"),
    ],
    ids=lambda it: " ".join(it)[:50] if isinstance(it, list) else "",
)
def test_a_wrong_value_is_refused_before_any_work(words, cause, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["lab", words[0], "--package=ed", *words[1:]])
    with pytest.raises(SystemExit) as end:
        sys.exit(main())
    assert end.value.code in (2, 125)
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("words", [["shell"], ["run", "s.sh"], ["run", "--hosts=2", "s.sh"]])
def test_there_is_a_switch_only_on_request(words):
    assert not any(it.wiring() for it in machines(*words))
    assert {tuple(it.wiring()) for it in machines(*words, "--switch")} == {("--switch=8",)}


def test_the_odd_hosts_are_the_peers():
    hosts = machines("shell", "--hosts=3", "--switch", "--driver=mixed", "--peer-card=tavor")
    kinds = [(it.card, it.driver) for it in hosts]
    assert kinds == [("sinai", "c"), ("tavor", "rs"), ("sinai", "c")]


@pytest.mark.parametrize(("words", "cluster"), [([], False), (["--switch"], True)])
def test_two_hosts_on_a_cable_are_no_cluster(words, cluster):
    first, _ = machines("shell", "--hosts=2", *words)
    assert ("LAB_CLUSTER=1" in replace(first, host=0).kernel_arguments()) == cluster
