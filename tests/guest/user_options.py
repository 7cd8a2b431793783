# SPDX-License-Identifier: GPL-2.0
"""Large pages and completion vectors. Usage: user_options.py DEVICE DEVICE CLASS"""

import ctypes
import mmap
import random
import re
import sys
import unittest
from pathlib import Path

from pyverbs import enums as e
from pyverbs.cq import CQ
from pyverbs.mr import MR
from pyverbs.pyverbs_error import PyverbsError
from pyverbs.wr import SGE, SendWR
from user_link import End, LinkTest

HUGE_PAGE = 2 << 20
MAP_HUGETLB = 0x40000
ENTRIES_PER_SEGMENT = 8
LARGE_PAGES = Path("/sys/module/ib_mthca_rs/parameters/large_pages")


def receiver_address() -> str:
    return Path("/sys/class/infiniband", sys.argv[2], "device").resolve().name


def segments_in_use() -> int:
    resources = Path("/sys/kernel/debug/ib_mthca_rs", receiver_address(), "resources")
    return int(re.findall(r"^mtt used=(\d+)", resources.read_text(), re.MULTILINE)[0])


def completion_interrupts() -> list[int]:
    """How often each of the receiver's vectors has interrupted."""
    pattern = rf"^ *\d+:([\d ]+) \D.*-comp\d*@pci:{receiver_address()}$"
    rows = re.findall(pattern, Path("/proc/interrupts").read_text(), re.MULTILINE)
    return [sum(map(int, row.split())) for row in rows]


class Region:
    """Two huge pages' worth of memory, registered from `skip` bytes into the first."""

    def __init__(self, end: End, flags: int, skip: int) -> None:
        self.memory = mmap.mmap(-1, 2 * HUGE_PAGE, mmap.MAP_PRIVATE | flags)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self.memory))
        access = e.IBV_ACCESS_LOCAL_WRITE | e.IBV_ACCESS_REMOTE_WRITE
        self.mr = MR(end.pd, 2 * HUGE_PAGE - skip, access, address=self.address + skip)


class LargePages(LinkTest):
    def setUp(self) -> None:
        self.addCleanup(LARGE_PAGES.write_text, "0")
        self.link()

    def write(self, source: Region, target: Region, offset: int, length: int) -> None:
        segment = SGE(source.address + HUGE_PAGE - 100, length, source.mr.lkey)
        request = SendWR(0, e.IBV_WR_RDMA_WRITE, num_sge=1, sg=[segment])
        request.set_wr_rdma(target.mr.rkey, target.address + offset)
        self.tx.qp.post_send(request)

    def segments_for(self, flags: int) -> int:
        """Checks writes across the middle of such regions, and gives the size of one."""
        skip, length = 12345, 3 * mmap.PAGESIZE
        source = Region(self.tx, flags, 77)
        before = segments_in_use()
        target = Region(self.rx, flags, skip)
        segments = segments_in_use() - before

        data = random.randbytes(length)
        source.memory[HUGE_PAGE - 100 : HUGE_PAGE - 100 + length] = data
        expected = bytearray(2 * HUGE_PAGE)
        for offset in (skip, HUGE_PAGE - 5000, 2 * HUGE_PAGE - length):
            self.write(source, target, offset, length)
            self.expect(self.tx, range(1))
            expected[offset : offset + length] = data
        # The rest of the first page is not part of the region.
        self.write(source, target, skip - 1, 1)
        self.expect(self.tx, range(1), e.IBV_WC_REM_ACCESS_ERR)
        self.assertTrue(target.memory[:] == expected, "the data is wrong or misplaced")
        return segments

    def test_small_pages_by_default(self) -> None:
        pages = 2 * HUGE_PAGE // mmap.PAGESIZE
        self.assertEqual(self.segments_for(MAP_HUGETLB), pages // ENTRIES_PER_SEGMENT)

    def test_huge_pages_take_one_segment(self) -> None:
        LARGE_PAGES.write_text("1")
        self.assertEqual(self.segments_for(MAP_HUGETLB), 1)

    def test_scattered_memory_still_works(self) -> None:
        LARGE_PAGES.write_text("1")
        self.assertGreater(self.segments_for(0), 0)


class Vectors(LinkTest):
    def test_each_cq_interrupts_on_its_own_vector(self) -> None:
        count = len(completion_interrupts())
        self.assertGreater(count, 2)
        # The kernel's own CQs are on the first two.
        for vector in range(count):
            self.link(vector=vector)
            self.assertEqual(self.rx.context.num_comp_vectors, count)
            before = completion_interrupts()
            self.rx.cq.req_notify()
            self.rx.offer(range(1))
            self.deliver(range(1))
            self.rx.channel.get_cq_event(self.rx.cq)
            self.rx.cq.ack_events(1)
            self.collect(range(1))
            after = completion_interrupts()
            raised = {n for n in range(count) if after[n] > before[n]}
            self.assertEqual(raised | {0, 1}, {vector, 0, 1})
            self.assertIn(vector, raised)
        with self.assertRaises(PyverbsError):
            CQ(self.rx.context, 1, None, None, count)


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], sys.argv[3]], verbosity=2)
