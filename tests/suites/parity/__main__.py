# SPDX-License-Identifier: GPL-2.0
"""Judges again, without a guest, the recordings in the logs of an earlier run."""

import argparse
import sys

from lab import paths
from lab.errors import LabError
from lab.results import tally

from . import suite


def main() -> int | str:
    parser = argparse.ArgumentParser("scripts/lab exec python3 -m parity", description=__doc__)
    parser.add_argument("logs", metavar="FOLDER")
    name = parser.parse_args().logs
    folders = {it: suite.folder_of(it, paths.from_host(name)) for it in suite.MACHINES}
    recorded = {machine: folder for machine, folder in folders.items() if folder.is_dir()}
    if not recorded:
        return f"{name} holds no recording"
    try:
        results = [it for recording in recorded.items() for it in suite.judge(*recording)]
    except (LabError, OSError) as error:
        return str(error)
    failed = sum(not result.passed for result in results)
    print(*results, tally(len(results) - failed, failed), sep="\n")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
