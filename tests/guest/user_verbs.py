# SPDX-License-Identifier: GPL-2.0
"""User verbs that no stock program reaches. Usage: user_verbs.py DEVICE DEVICE

A wait for an event has no limit of its own: the scenario's time-out ends it.
"""

import errno
import os
import subprocess
import sys
import unittest
from typing import Any

from pyverbs import enums as e
from pyverbs.addr import AHAttr
from pyverbs.cq import CQ, CompChannel
from pyverbs.device import Context
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.pyverbs_error import PyverbsRDMAError
from pyverbs.qp import QP, QPAttr, QPCap, QPInitAttr
from pyverbs.srq import SRQ, SrqAttr, SrqInitAttr
from pyverbs.wr import SGE, RecvWR, SendWR

PORT = 1
SLOT = 8
SLOTS = 1024
DEPTH = 128
RETRY_FOR_EVER = 7
ONE_SECOND = 18
# The card's codes for events.
PATH_MIGRATED, QP_FATAL, MIGRATION_FAILED, INVALID_REQUEST, SRQ_FATAL = 0x01, 0x05, 0x07, 0x10, 0x12
# The verbs do not tell an SRQ's number. These are the first that a driver hands out.
FIRST_SRQS = range(64, 68)


def payload(number: int) -> bytes:
    return b"%08d" % number


def raise_event(code: int, number: int) -> None:
    """Has the receiver's card report an event, without its cause."""
    request = ["model", "fault", "1", "event", str(code), str(number)]
    subprocess.run(request, check=True, stdout=subprocess.DEVNULL)


class End:
    """An RC QP on one card, with a CQ of its own. Message N uses slot N of the buffer."""

    def __init__(self, device: str, entries: int, srq_depth: int = 0) -> None:
        self.context = Context(name=device)
        self.pd = PD(self.context)
        self.mr = MR(self.pd, SLOT * SLOTS, e.IBV_ACCESS_LOCAL_WRITE)
        self.channel = CompChannel(self.context)
        self.cq = CQ(self.context, entries, None, self.channel)
        self.srq = SRQ(self.pd, SrqInitAttr(SrqAttr(max_wr=srq_depth))) if srq_depth else None
        capacity = QPCap(max_send_wr=DEPTH, max_recv_wr=0 if self.srq else DEPTH)
        self.qp = QP(
            self.pd, QPInitAttr(e.IBV_QPT_RC, scq=self.cq, rcq=self.cq, srq=self.srq, cap=capacity)
        )

    def path_to(self, peer: "End") -> Any:
        attr = QPAttr(port_num=PORT)
        attr.ah_attr = AHAttr(dlid=peer.context.query_port(PORT).lid, port_num=PORT)
        attr.dest_qp_num = peer.qp.qp_num
        attr.qp_access_flags = e.IBV_ACCESS_REMOTE_WRITE
        attr.min_rnr_timer = 12
        attr.timeout = ONE_SECOND
        attr.retry_cnt = attr.rnr_retry = RETRY_FOR_EVER
        return attr

    def segment(self, number: int) -> list[Any]:
        return [SGE(self.mr.buf + SLOT * number, SLOT, self.mr.lkey)]

    def offer(self, numbers: range) -> None:
        for number in numbers:
            (self.srq or self.qp).post_recv(RecvWR(number, 1, self.segment(number)))

    def send(self, numbers: range) -> None:
        for number in numbers:
            self.mr.write(payload(number), SLOT, SLOT * number)
            self.qp.post_send(SendWR(number, num_sge=1, sg=self.segment(number)))

    def completions(self, count: int) -> list[tuple[int, int]]:
        found: list[tuple[int, int]] = []
        while len(found) < count:
            _, batch = self.cq.poll(count - len(found))
            found += [(wc.wr_id, wc.status) for wc in batch]
            if not batch:
                self.cq.req_notify()
                self.channel.get_cq_event(self.cq)
                self.cq.ack_events(1)
        return found

    def next_event(self) -> int:
        event = self.context.get_async_event()
        event.ack()
        return int(event.event_type)


class UserVerbs(unittest.TestCase):
    def link(self, entries: int = 2 * DEPTH, srq_depth: int = 0, ready: bool = True) -> None:
        """Joins a sender to a receiver whose CQ has room for `entries`."""
        self.tx = End(sys.argv[1], 2 * DEPTH)
        self.addCleanup(self.tx.context.close)
        self.rx = End(sys.argv[2], entries, srq_depth)
        self.addCleanup(self.rx.context.close)
        (self.rx.qp.to_rts if ready else self.rx.qp.to_rtr)(self.rx.path_to(self.tx))
        self.tx.qp.to_rts(self.tx.path_to(self.rx))

    def expect(self, end: End, numbers: range, status: int = e.IBV_WC_SUCCESS) -> None:
        self.assertEqual(end.completions(len(numbers)), [(n, status) for n in numbers])

    def deliver(self, numbers: range) -> None:
        self.tx.send(numbers)
        self.expect(self.tx, numbers)

    def collect(self, numbers: range) -> None:
        self.expect(self.rx, numbers)
        for number in numbers:
            self.assertEqual(self.rx.mr.read(SLOT, SLOT * number), payload(number))

    def transfer(self, numbers: range) -> None:
        self.rx.offer(numbers)
        self.deliver(numbers)
        self.collect(numbers)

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
        for number in FIRST_SRQS:
            raise_event(SRQ_FATAL, number)
        raise_event(QP_FATAL, self.rx.qp.qp_num)
        # ib_mthca only logs an SRQ's error.
        if os.environ["LAB_DRIVER"] == "rs":
            self.assertEqual(self.rx.next_event(), e.IBV_EVENT_SRQ_ERR)
        self.assertEqual(self.rx.next_event(), e.IBV_EVENT_QP_FATAL)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)
