# SPDX-License-Identifier: GPL-2.0
import os
import re
import shutil
import subprocess

import pytest

from lab.paths import SOURCE
from package.series import NEWER, OLDER, SUPPORTED

CONFIG = "include/config/auto.conf"
VERSION = "include/generated/uapi/linux/version.h"


def version_header(series):
    major, minor = series.split(".")
    return f"#define LINUX_VERSION_MAJOR {major}\n#define LINUX_VERSION_PATCHLEVEL {minor}\n"


@pytest.fixture
def tree(tmp_path):
    rustc = subprocess.check_output(["rustc", "--version"], text=True)
    names = ("64BIT", "MODULES", "PCI", "INFINIBAND", "RUST")
    options = "".join(f"CONFIG_{name}=y\n" for name in names)
    for name, text in {
        CONFIG: f"{options}CONFIG_RUSTC_VERSION_TEXT={rustc}",
        VERSION: version_header(SUPPORTED[0]),
        "Module.symvers": "",
        "rust/libkernel.rmeta": "",
        "rust/libmacros.so": "",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def check_kdir(tree, **variables):
    return subprocess.run(
        [SOURCE / "scripts/check-kdir", tree, "build"],
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
        check=False,
    )


def complaint(tree, **variables):
    check = check_kdir(tree, **variables)
    assert check.returncode == bool(check.stderr)
    return check.stderr


@pytest.mark.parametrize("series", SUPPORTED)
def test_a_complete_tree_passes(tree, series):
    (tree / VERSION).write_text(version_header(series))
    assert complaint(tree) == ""


@pytest.mark.parametrize("series", OLDER)
def test_an_older_series_is_refused(tree, series):
    (tree / VERSION).write_text(version_header(series))
    assert f"it is Linux {series}, and the driver needs {SUPPORTED[0]} or later" in complaint(tree)


@pytest.mark.parametrize("series", NEWER)
def test_a_newer_series_passes_with_a_warning(tree, series):
    (tree / VERSION).write_text(version_header(series))
    check = check_kdir(tree)
    assert check.returncode == 0
    assert f"Linux {series} is untested" in check.stderr


def test_an_empty_name_is_refused():
    assert "KDIR is empty" in complaint("")


def test_a_32_bit_kernel_is_refused_in_one_line(tree):
    (tree / CONFIG).write_text("CONFIG_MODULES=y\n")
    [line] = complaint(tree).splitlines()
    assert "needs a 64-bit kernel" in line


def test_a_link_to_missing_metadata_is_explained(tree):
    shutil.rmtree(tree / "rust")
    (tree / "rust").symlink_to("/usr/src/absent/rust")
    assert "belongs in /usr/src/absent/rust" in complaint(tree)


def test_the_right_compiler_is_named_if_it_is_installed(tree):
    (tree / CONFIG).write_text(re.sub("=rustc .*", "=rustc 9.9.9", (tree / CONFIG).read_text()))
    rustc = tree / "rustc-9.9"
    rustc.write_text("#!/bin/sh\necho rustc 9.9.9\n")
    rustc.chmod(0o755)
    assert f"RUSTC={rustc}\n" in complaint(tree, PATH=f"{tree}:{os.environ['PATH']}")
    assert complaint(tree, RUSTC=str(rustc)) == ""


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        (CONFIG, "CONFIG_RUST=y", "", "CONFIG_RUST is not set"),
        (CONFIG, "CONFIG_INFINIBAND=y", "", "CONFIG_INFINIBAND is not set"),
        (CONFIG, "=rustc ", "=rustc 0", "prepared with rustc 0"),
        (CONFIG, "CONFIG_PCI=y", "CONFIG_PCI=y\nCONFIG_CC_IS_CLANG=y", "LLVM="),
    ],
)
def test_a_wrong_setting_is_named(tree, file, old, new, said):
    (tree / file).write_text((tree / file).read_text().replace(old, new))
    assert said in complaint(tree)


def test_all_that_is_missing_is_named_at_once(tree):
    (tree / "rust/libkernel.rmeta").unlink()
    (tree / "Module.symvers").unlink()
    said = complaint(tree, BINDGEN="absent-bindgen")
    for missing in ("Rust metadata", "Module.symvers", "absent-bindgen is not installed"):
        assert missing in said
