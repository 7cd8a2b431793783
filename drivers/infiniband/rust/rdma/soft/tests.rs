// SPDX-License-Identifier: GPL-2.0

//! Data moves only between buffers that their consumers have opened to it.

use core::cell::Cell;

use super::*;
use crate::{
    bindings,
    completion::Arrival,
    fake::consumer::{
        message,
        receive,
        send,
        Cq,
        Qp,
        Rig,
        Shape, //
    },
    qp::QpState,
    work_queue::Sends, //
};

#[repr(align(8))]
struct Memory(Cell<[u8; 8]>);

impl Memory {
    fn new(text: &[u8; 8]) -> Self {
        Self(Cell::new(*text))
    }

    fn span(&self, start: u32, end: u32) -> Sge {
        let [sge] = entry(
            self.0.as_ptr().expose_provenance() as u64 + u64::from(start),
            end - start,
        );
        sge
    }

    fn is(&self, text: &[u8; 8]) -> bool {
        self.0.get() == *text
    }
}

/// A QP, whose sends the provider looks at but never takes.
struct End {
    sends: WorkQueue<Sends>,
    qp: Qp,
    cq: Cq,
    rig: Rig,
}

impl End {
    fn new(rig: Rig) -> Result<Self> {
        let cq = rig.cq()?;
        let qp = rig.qp(&cq, Shape::default())?;
        let (sends, _) = WorkQueue::new(&qp.handle, 1)?;
        Ok(Self { sends, qp, cq, rig })
    }

    fn run<T>(
        &mut self,
        request: bindings::ib_atomic_wr,
        mut provider: impl FnMut(&SendRequest<'_, ()>) -> T,
    ) -> Result<T> {
        let mut result = None;
        let _ = self.qp.send(&mut [request], |requests| {
            let mut posting = self.sends.post(requests)?;
            result = posting
                .next_request()?
                .map(|next| provider(&next.request()));
            Ok(())
        });
        result.ok_or(EIO)
    }

    /// Carries out an operation on `remote`. An atomic's operands are `compare_add` and all zeroes.
    fn access(
        &mut self,
        responder: &Qp,
        (opcode, compare_add): (bindings::ib_wr_opcode, u64),
        local: &[Sge],
        remote: Sge,
    ) -> Result<Result<u32, Failure>> {
        let mut request = send(0, opcode, local);
        (request.remote_addr, request.compare_add) = (remote.address, compare_add);
        self.run(request, |request| access(request, &responder.handle))
    }

    fn offer(&self, queue: &mut ReceiveQueue, id: u64, list: &[Sge]) -> Result {
        let posted = self
            .qp
            .receive(&mut [receive(id, list)], |requests| queue.post(requests));
        posted.map_err(|it| it.0)
    }
}

const WRITE: (bindings::ib_wr_opcode, u64) = (bindings::IB_WR_RDMA_WRITE, 0);
const READ: (bindings::ib_wr_opcode, u64) = (bindings::IB_WR_RDMA_READ, 0);
const ADD: (bindings::ib_wr_opcode, u64) = (
    bindings::IB_WR_ATOMIC_FETCH_AND_ADD,
    u64::from_ne_bytes([1; 8]),
);

fn every_right() -> crate::mr::AccessFlags {
    Access::RemoteWrite | Access::RemoteRead | Access::RemoteAtomic
}

#[kunit_tests(rdma_soft)]
mod suite {
    use super::*;

    #[test]
    fn a_message_arrives_whole_however_the_lists_are_cut() -> Result {
        let mut end = End::new(Rig::software()?)?;
        let mut queue = ReceiveQueue::new(&end.qp.handle, 3, 3)?;
        let from = Memory::new(b"message!");
        for (gather, scatter) in (0..=4).flat_map(|a| (0..=7).map(move |b| (a, b))) {
            let to = Memory::new(b"........");
            end.offer(&mut queue, 9, &[to.span(0, scatter), to.span(scatter, 7)])?;
            let (buffers, list) = (
                queue.take().ok_or(EIO)?,
                [from.span(0, gather), from.span(gather, 4)],
            );
            let length = end.run(send(0, bindings::IB_WR_SEND, &list), |it| {
                buffers.fill(b"<>", it)
            })?;
            assert!(length == Ok(6) && to.is(b"<>mess.."));

            let index = buffers.index();
            let polled = end.cq.poll(|slot| queue.succeed(index, slot, message(6)))?;
            assert_eq!(polled.1, end.qp.success(9, bindings::IB_WC_RECV, 6));
        }
        Ok(())
    }

    #[test]
    fn a_buffer_takes_only_a_send_that_fits() -> Result {
        let mut end = End::new(Rig::software()?)?;
        let mut queue = ReceiveQueue::new(&end.qp.handle, 1, 2)?;
        let (from, to) = (Memory::new(b"message!"), Memory::new(b"........"));
        assert_eq!(end.offer(&mut queue, 0, &[to.span(0, 1); 3]), Err(EINVAL));
        // The slot's last request has had more entries than its next.
        end.offer(&mut queue, 1, &[to.span(0, 4), to.span(4, 8)])?;
        assert_eq!(
            end.cq.poll(|slot| queue.fail(0, slot, Failure::Flushed))?.0,
            Report::Done
        );
        end.offer(&mut queue, 2, &[to.span(0, 4)])?;

        let buffers = queue.take().ok_or(EIO)?;
        let huge = [entry(0, u32::MAX)[0], from.span(0, 1)];
        let cases: [(_, &[_], &[_], _); 5] = [
            (
                bindings::IB_WR_SEND,
                b"",
                &[from.span(0, 5)],
                Failure::LocalLength,
            ),
            (
                bindings::IB_WR_SEND,
                b"<>",
                &[from.span(0, 3)],
                Failure::LocalLength,
            ),
            (
                bindings::IB_WR_SEND,
                b"<>",
                &huge[..1],
                Failure::LocalLength,
            ),
            (bindings::IB_WR_SEND, b"", &huge, Failure::LocalLength),
            (
                bindings::IB_WR_RDMA_READ,
                b"",
                &[from.span(0, 1)],
                Failure::LocalQpOperation,
            ),
        ];
        for (opcode, header, list, failure) in cases {
            assert_eq!(
                end.run(send(0, opcode, list), |it| buffers.fill(header, it))?,
                Err(failure)
            );
        }
        assert!(to.is(b"........"));
        Ok(())
    }

    #[test]
    fn a_buffer_is_handed_out_once_and_never_after_its_end() -> Result {
        let end = End::new(Rig::software()?)?;
        let qp = end.rig.qp(&end.cq, Shape::default())?;
        let mut queue = ReceiveQueue::new(&qp.handle, 4, 0)?;
        let take = |queue: &mut ReceiveQueue| queue.take().map(|buffers| buffers.index());
        let list = &mut [0, 1, 2].map(|id| receive(id, &[]));
        assert_eq!(qp.receive(list, |requests| queue.post(requests)), Ok(()));

        assert_eq!(
            end.cq.poll(|slot| queue.fail(0, slot, Failure::Flushed))?.0,
            Report::Done
        );
        assert_eq!([(); 3].map(|()| take(&mut queue)), [Some(1), Some(2), None]);
        assert_eq!(
            qp.receive(list, |requests| queue.post(requests)),
            Err((ENOMEM, 2))
        );
        assert_eq!(take(&mut queue), Some(3));

        assert_eq!(queue.reset(), Err(EINVAL));
        qp.modify(QpState::Reset, || queue.reset())?;
        assert_eq!(take(&mut queue), None);
        Ok(())
    }

    #[test]
    fn each_remote_operation_moves_its_bytes() -> Result {
        let (mut end, peer) = (End::new(Rig::software()?)?, End::new(Rig::software()?)?);
        let _region = peer.rig.expose(every_right())?;
        let (local, remote) = (Memory::new(b"abcdefgh"), Memory::new(b"00000000"));
        let (two, all) = ([local.span(0, 1), local.span(6, 8)], [local.span(0, 8)]);
        let mut run = |operation, list: &[_], start| {
            end.access(&peer.qp, operation, list, remote.span(start, 8))
        };

        assert!(run(WRITE, &two, 2)? == Ok(3) && remote.is(b"00agh000"));
        assert!(run(READ, &two, 3)? == Ok(3) && local.is(b"gbcdefh0"));
        assert!(run(ADD, &all, 0)? == Ok(8) && local.is(b"00agh000") && remote.is(b"11bhi111"));
        let swap = |text: &[u8; 8]| {
            (
                bindings::IB_WR_ATOMIC_CMP_AND_SWP,
                u64::from_ne_bytes(*text),
            )
        };
        assert!(run(swap(b"other..."), &all, 0)? == Ok(8) && local.is(b"11bhi111"));
        assert!(run(swap(b"11bhi111"), &all, 0)? == Ok(8) && remote.is(&[0; 8]));

        assert_eq!(run(ADD, &all, 1)?, Err(Failure::RemoteInvalidRequest));
        for opcode in [bindings::IB_WR_SEND, bindings::IB_WR_LOCAL_INV] {
            assert_eq!(run((opcode, 0), &all, 0)?, Err(Failure::LocalQpOperation));
        }
        Ok(())
    }

    #[test]
    fn a_write_is_reported_no_longer_than_one_that_has_been_made() -> Result {
        let (mut end, peer) = (End::new(Rig::software()?)?, End::new(Rig::software()?)?);
        let _region = peer.rig.expose(every_right())?;
        let (local, remote) = (Memory::new(b"local..."), Memory::new(b"remote.."));
        let mut queue = ReceiveQueue::new(&peer.qp.handle, 1, 0)?;
        let mut report = |length| -> Result<Report> {
            let write = Received {
                arrival: Arrival::WriteWithImmediate(0),
                ..message(length)
            };
            peer.offer(&mut queue, 0, &[])?;
            Ok(peer.cq.poll(|slot| queue.succeed(0, slot, write))?.0)
        };

        assert_eq!([report(0)?, report(1)?], [Report::Done, Report::Impossible]);
        for length in [5, 2] {
            let list = [local.span(0, length)];
            assert_eq!(
                end.access(&peer.qp, WRITE, &list, remote.span(0, 8))?,
                Ok(length)
            );
        }
        assert_eq!([report(5)?, report(6)?], [Report::Done, Report::Impossible]);
        Ok(())
    }

    #[test]
    fn remote_memory_needs_a_live_region_with_the_right() -> Result {
        let (mut end, peer) = (End::new(Rig::software()?)?, End::new(Rig::software()?)?);
        let datagram = Shape {
            datagram: true,
            ..Shape::default()
        };
        let unconnected = peer.rig.qp(&peer.cq, datagram)?;
        let (local, remote) = (Memory::new(b"local..."), Memory::new(b"remote.."));
        let _own = end.rig.expose(every_right())?;

        for (operation, right) in [
            (WRITE, Access::RemoteWrite),
            (READ, Access::RemoteRead),
            (ADD, Access::RemoteAtomic),
        ] {
            let mut run = |qp| end.access(qp, operation, &[local.span(0, 8)], remote.span(0, 8));
            let region = peer.rig.expose(right)?;
            assert_eq!(run(&unconnected)?, Err(Failure::RemoteAccess));
            drop(region);
            let _others = peer.rig.expose(every_right() ^ right)?;
            assert_eq!(run(&peer.qp)?, Err(Failure::RemoteAccess));
        }
        assert!(local.is(b"local...") && remote.is(b"remote.."));
        for operation in [WRITE, READ] {
            assert_eq!(end.access(&peer.qp, operation, &[], Sge::default())?, Ok(0));
        }
        Ok(())
    }

    #[test]
    fn one_consumer_cannot_be_aimed_at_the_memory_of_another() -> Result {
        let mut end = End::new(Rig::software()?)?;
        let peer = End::new(Rig::software()?.of_another_consumer()?)?;
        let _region = peer.rig.expose(every_right())?;
        let (local, remote) = (Memory::new(b"local..."), Memory::new(b"remote.."));
        for operation in [WRITE, READ, ADD] {
            let result = end.access(&peer.qp, operation, &[local.span(0, 8)], remote.span(0, 8))?;
            assert_eq!(result, Err(Failure::RemoteAccess));
        }
        assert!(local.is(b"local...") && remote.is(b"remote.."));
        Ok(())
    }

    #[test]
    fn the_addresses_of_a_hardware_device_are_never_followed() -> Result {
        let (mut hard, mut soft) = (End::new(Rig::hardware()?)?, End::new(Rig::software()?)?);
        let _regions = (
            hard.rig.expose(every_right())?,
            soft.rig.expose(every_right())?,
        );
        let (from, to) = (Memory::new(b"message!"), Memory::new(b"........"));
        let (list, target) = ([from.span(0, 8)], to.span(0, 8));
        assert_eq!(ReceiveQueue::new(&hard.qp.handle, 1, 1).err(), Some(EINVAL));
        assert_eq!(
            hard.access(&soft.qp, WRITE, &list, target)?,
            Err(Failure::LocalQpOperation)
        );
        assert_eq!(
            soft.access(&hard.qp, WRITE, &list, target)?,
            Err(Failure::RemoteAccess)
        );

        let mut queue = ReceiveQueue::new(&soft.qp.handle, 1, 1)?;
        soft.offer(&mut queue, 0, &[target])?;
        let buffers = queue.take().ok_or(EIO)?;
        let filled = hard.run(send(0, bindings::IB_WR_SEND, &list), |it| {
            buffers.fill(&[], it)
        })?;
        assert!(filled == Err(Failure::LocalQpOperation) && to.is(b"........"));
        Ok(())
    }

    #[test]
    fn a_deferred_notification_has_come_once_its_notifier_is_gone() -> Result {
        let rig = Rig::software()?;
        let cq = rig.cq()?;
        drop(rig.qp(&cq, Shape::default())?);
        let notifier = DeferredNotifier::new(cq.handle)?;
        notifier.completion();
        drop(notifier);
        assert_eq!(rig.heard(), 1);
        Ok(())
    }
}
