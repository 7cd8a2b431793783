# SPDX-License-Identifier: GPL-2.0
"""The driver's details of a process's objects. Usage: user_details.py DEVICE DEVICE"""

import json
import mmap
import os
import subprocess
import sys
import unittest
from typing import Any

from pyverbs import enums as e
from pyverbs.cq import CQ
from pyverbs.mr import MR
from pyverbs.srq import SrqAttr
from user_link import DEPTH, LinkTest


def listed(kind: str) -> list[dict[str, Any]]:
    """This process's objects on the receiver's card."""
    text = subprocess.check_output(["rdma", "-j", "-dd", "resource", "show", kind])
    ours = (sys.argv[2], os.getpid())
    return [it for it in json.loads(text) if (it["ifname"], it.get("pid")) == ours]


class Details(LinkTest):
    def expect_details(self, found: dict[str, Any], **wanted: object) -> None:
        self.assertEqual({name: found.get(f"drv_{name}") for name in wanted}, wanted)

    def test_queues(self) -> None:
        self.link(srq_depth=15)
        assert self.rx.srq
        self.rx.offer(range(10))
        self.rx.srq.modify(SrqAttr(srq_limit=4), e.IBV_SRQ_LIMIT)
        self.deliver(range(5))
        self.collect(range(5))
        self.rx.cq.req_notify(True)

        (qp,), (cq,), (srq,) = listed("qp"), listed("cq"), listed("srq")
        self.expect_details(cq, card_pi=5, card_ci=5, driver_ci=None, status="ok", arm="solicited")
        self.expect_details(srq, depth=15, limit=4)
        self.expect_details(
            qp,
            qpn=self.rx.qp.qp_num,
            recv_cqn=cq["drv_cqn"],
            srqn=srq["drv_srqn"],
            uar=cq["drv_uar"],
            sq_depth=DEPTH,
            sq_outstanding=None,
        )

    def test_overrun_cq(self) -> None:
        self.link(entries=3)
        self.rx.offer(range(8))
        self.tx.send(range(8))
        self.assertEqual(self.rx.next_event(), e.IBV_EVENT_CQ_ERR)
        self.expect_details(listed("cq")[0], status="overrun")

    def test_region(self) -> None:
        self.link()
        length = 20 * mmap.PAGESIZE
        with MR(self.rx.pd, length, e.IBV_ACCESS_REMOTE_READ):
            (region,) = (it for it in listed("mr") if it["mrlen"] == length)
        # A segment has 8 pages, and a region takes a power of two of segments.
        self.expect_details(region, page_size=mmap.PAGESIZE, mtt_segments=4)
        self.expect_details(region, local_write=0, remote_read=1, remote_write=0, atomic=0)

    def test_list_longer_than_a_message(self) -> None:
        self.link()
        cqs = [CQ(self.rx.context, 1) for _ in range(200)]
        found = listed("cq")
        self.assertEqual(len(found), len(cqs) + 1)
        self.assertEqual(len({it["drv_cqn"] for it in found if "drv_uar" in it}), len(found))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)
