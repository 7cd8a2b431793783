# SPDX-License-Identifier: GPL-2.0
"""User verbs that no stock program reaches. Usage: user_verbs.py DEVICE DEVICE"""

import ctypes
import errno
import json
import mmap
import os
import subprocess
import sys
import unittest
from contextlib import ExitStack

from pyverbs import enums as e
from pyverbs.mr import MR
from pyverbs.pyverbs_error import PyverbsRDMAError
from pyverbs.qp import QPAttr
from pyverbs.srq import SrqAttr
from pyverbs.wr import SendWR
from user_link import LinkTest

# The card's codes for events.
PATH_MIGRATED, QP_FATAL, MIGRATION_FAILED, INVALID_REQUEST, SRQ_FATAL = 0x01, 0x05, 0x07, 0x10, 0x12
# These have 256 KiB of translations in all, which is a whole chunk of context memory.
REGIONS, REGION_PAGES = 64, 512


def raise_event(code: int, number: int) -> None:
    """Has the receiver's card report an event, without its cause."""
    request = ["model", "fault", "1", "event", str(code), str(number)]
    subprocess.run(request, check=True, stdout=subprocess.DEVNULL)


def receiver_says(group: str, name: str) -> int:
    return int(json.loads(subprocess.check_output(["model", "status", "1"]))[group][name])


def first_srqs() -> range:
    """The verbs do not tell an SRQ's number. These are the first that a driver hands out."""
    reserved = 1 << receiver_says("limits", "log2_rsvd_srqs")
    return range(reserved, reserved + 4)


def context_pages() -> int:
    """How much host memory the receiver's card has for its tables. A Tavor has none."""
    return receiver_says("pages", "icm")


class UserVerbs(LinkTest):
    def test_regions_give_their_context_memory_back(self) -> None:
        self.link()
        before = context_pages()
        with mmap.mmap(-1, REGION_PAGES * mmap.PAGESIZE) as memory, ExitStack() as regions:
            address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
            for _ in range(REGIONS):
                regions.enter_context(MR(self.rx.pd, len(memory), 0, address))
            self.assertEqual(context_pages() > before, before > 0)
        self.assertEqual(context_pages(), before)

    def test_growing_a_cq_keeps_entries_that_straddle_its_end(self) -> None:
        self.link(entries=15)
        self.transfer(range(12))
        self.rx.offer(range(12, 100))
        self.deliver(range(12, 22))
        self.rx.cq.resize(100)
        self.assertEqual(self.rx.cq.cqe, 127)
        self.deliver(range(22, 100))
        self.collect(range(12, 100))
        self.transfer(range(100, 200))

    def test_shrinking_a_cq_keeps_its_entries(self) -> None:
        self.link(entries=100)
        self.transfer(range(61))
        self.rx.offer(range(61, 66))
        self.deliver(range(61, 66))
        self.rx.cq.resize(15)
        self.assertEqual(self.rx.cq.cqe, 15)
        self.collect(range(61, 66))
        for first in range(66, 106, 5):
            self.transfer(range(first, first + 5))

    def test_a_cq_cannot_shrink_below_its_contents(self) -> None:
        self.link(entries=63)
        self.rx.offer(range(20))
        self.deliver(range(20))
        with self.assertRaises(PyverbsRDMAError) as refusal:
            self.rx.cq.resize(7)
        # The firmware answers BAD_SIZE.
        self.assertEqual(refusal.exception.error_code, errno.ENOMEM)
        self.assertEqual(self.rx.cq.cqe, 63)
        self.collect(range(20))

    def test_cq_overrun(self) -> None:
        self.link(entries=3)
        self.rx.offer(range(8))
        self.tx.send(range(8))
        self.assertEqual(self.rx.next_event(), e.IBV_EVENT_CQ_ERR)

    def test_srq_limit_and_last_wqe(self) -> None:
        self.link(srq_depth=15)
        srq = self.rx.srq
        assert srq
        self.rx.offer(range(10))
        srq.modify(SrqAttr(srq_limit=4), e.IBV_SRQ_LIMIT)
        self.deliver(range(6))
        self.assertEqual(srq.query().srq_limit, 4)
        self.deliver(range(6, 7))
        self.assertEqual(self.rx.next_event(), e.IBV_EVENT_SRQ_LIMIT_REACHED)
        self.assertEqual(srq.query().srq_limit, 0)
        self.collect(range(7))
        self.rx.qp.modify(QPAttr(qp_state=e.IBV_QPS_ERR), e.IBV_QP_STATE)
        self.assertEqual(self.rx.next_event(), e.IBV_EVENT_QP_LAST_WQE_REACHED)

    def test_communication_established(self) -> None:
        self.link(ready=False)
        self.transfer(range(2))
        self.assertEqual(self.rx.next_event(), e.IBV_EVENT_COMM_EST)

    def test_send_queue_drain(self) -> None:
        self.link()
        self.transfer(range(2))
        attr = QPAttr(qp_state=e.IBV_QPS_SQD)
        attr.en_sqd_async_notify = 1
        self.tx.qp.modify(attr, e.IBV_QP_STATE | e.IBV_QP_EN_SQD_ASYNC_NOTIFY)
        self.assertEqual(self.tx.next_event(), e.IBV_EVENT_SQ_DRAINED)
        self.tx.qp.modify(QPAttr(qp_state=e.IBV_QPS_RTS), e.IBV_QP_STATE)
        self.transfer(range(2, 4))

    def test_access_error_and_flush(self) -> None:
        self.link()
        self.rx.offer(range(5))
        write = SendWR(9, e.IBV_WR_RDMA_WRITE, num_sge=1, sg=self.tx.segment(9))
        write.set_wr_rdma(self.rx.mr.rkey, self.rx.mr.buf)
        self.tx.qp.post_send(write)
        self.expect(self.tx, range(9, 10), e.IBV_WC_REM_ACCESS_ERR)
        self.assertEqual(self.rx.next_event(), e.IBV_EVENT_QP_ACCESS_ERR)
        self.expect(self.rx, range(5), e.IBV_WC_WR_FLUSH_ERR)

    def test_path_migration(self) -> None:
        self.link()
        for end, peer in ((self.tx, self.rx), (self.rx, self.tx)):
            attr = end.path_to(peer)
            attr.alt_ah_attr = attr.ah_attr
            attr.alt_port_num, attr.alt_timeout = attr.port_num, attr.timeout
            attr.path_mig_state = e.IBV_MIG_REARM
            end.qp.modify(attr, e.IBV_QP_ALT_PATH | e.IBV_QP_PATH_MIG_STATE)
        # Each end is armed by a packet from the other.
        self.transfer(range(1))
        self.tx.offer(range(1, 2))
        self.rx.send(range(1, 2))
        self.expect(self.rx, range(1, 2))
        self.expect(self.tx, range(1, 2))
        attr.path_mig_state = e.IBV_MIG_MIGRATED
        self.tx.qp.modify(attr, e.IBV_QP_PATH_MIG_STATE)
        self.transfer(range(2, 4))
        self.assertEqual(self.rx.next_event(), e.IBV_EVENT_PATH_MIG)

    def test_other_events_of_a_qp(self) -> None:
        self.link()
        for code, event in [
            (PATH_MIGRATED, e.IBV_EVENT_PATH_MIG),
            (MIGRATION_FAILED, e.IBV_EVENT_PATH_MIG_ERR),
            (INVALID_REQUEST, e.IBV_EVENT_QP_REQ_ERR),
            (QP_FATAL, e.IBV_EVENT_QP_FATAL),
        ]:
            raise_event(code, self.rx.qp.qp_num)
            self.assertEqual(self.rx.next_event(), event)

    def test_srq_error(self) -> None:
        self.link(srq_depth=15)
        for number in first_srqs():
            raise_event(SRQ_FATAL, number)
        raise_event(QP_FATAL, self.rx.qp.qp_num)
        # ib_mthca only logs an SRQ's error.
        if os.environ["LAB_DRIVER"] == "rs":
            self.assertEqual(self.rx.next_event(), e.IBV_EVENT_SRQ_ERR)
        self.assertEqual(self.rx.next_event(), e.IBV_EVENT_QP_FATAL)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)
