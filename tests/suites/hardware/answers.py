# SPDX-License-Identifier: GPL-2.0
"""The part of the report from which the model can replay the cards."""

import re
from collections.abc import Sequence

QUERIES = ("QUERY_FW", "QUERY_DDR", "QUERY_DEV_LIM", "QUERY_ADAPTER")
HEADING = "What the firmware says, for scripts/lab --replay:"


def file_of(card: str) -> str:
    return f"/sys/kernel/debug/ib_mthca_rs/{card}/answers"


def last_answer(said: str, card: str, query: str) -> list[str]:
    lines = re.finditer(rf"answer {re.escape(card)} {query} (\w+):.*", said)
    return list({line[1]: line[0] for line in lines}.values())


def section(cards: Sequence[str], said: str) -> str:
    """Picks the answers out of what debugfs and the kernel's log have said.

    The cards take turns, so that a report which is cut short never looks like one of fewer cards.
    """
    lines = []
    for query in QUERIES:
        for card in cards:
            answer = last_answer(said, card, query)
            # Only a card that has started is asked for this one.
            if not answer and query == "QUERY_ADAPTER" and last_answer(said, card, "QUERY_FW"):
                answer = [f"answer {card} {query} none"]
            lines += answer
    return "\n".join(["", HEADING, *lines, "", ""]) if lines else ""
