// SPDX-License-Identifier: GPL-2.0

//! What a consumer sees of a provider that misuses its work queues.

use super::*;
use crate::{
    completion::Arrival,
    fake::consumer::{
        bytes,
        message,
        receive,
        send,
        take_all,
        Cq,
        Polled,
        Qp,
        Rig,
        Shape, //
    },
    mr::Access,
    qp::QpState, //
};

const DEPTH: u32 = 4;
const NOTHING: (Report, Polled) = (Report::Unknown, None);

/// One work queue, and all that it needs.
struct Bench<K: Kind> {
    queue: WorkQueue<K>,
    completer: Completer<K>,
    qp: Qp,
    cq: Cq,
    rig: Rig,
}

impl<K: Kind> Bench<K> {
    fn new() -> Result<Self> {
        Self::on(Rig::software()?, Shape::default())
    }

    fn on(rig: Rig, shape: Shape<'_>) -> Result<Self> {
        let cq = rig.cq()?;
        let qp = rig.qp(&cq, shape)?;
        let (queue, completer) = WorkQueue::new(&qp.handle, DEPTH)?;
        Ok(Self {
            queue,
            completer,
            qp,
            cq,
            rig,
        })
    }

    fn fail(&mut self, index: u32) -> Result<(Report, Polled)> {
        self.cq
            .poll(|slot| self.completer.fail(index, slot, Failure::RemoteAccess, 0))
    }

    fn reset(&mut self) -> Result {
        self.qp
            .modify(QpState::Reset, || self.queue.reset(&mut self.completer))
    }
}

impl Bench<Sends> {
    fn post(&mut self, list: &mut [bindings::ib_atomic_wr]) -> Result {
        self.qp.send(list, take_all!(self.queue)).map_err(|it| it.0)
    }

    fn succeed(&mut self, index: u32) -> Result<(Report, Polled)> {
        self.cq.poll(|slot| self.completer.succeed(index, slot))
    }

    fn sent(&self, id: u64) -> (Report, Polled) {
        (Report::Done, self.qp.success(id, bindings::IB_WC_SEND, 0))
    }
}

impl Bench<Receives> {
    /// Posts a request, and says at once that it has `received` something.
    fn pass(&mut self, list: &[request::Sge], received: Received) -> Result<(Report, Polled)> {
        let posted = self
            .qp
            .receive(&mut [receive(7, list)], take_all!(self.queue));
        posted.map_err(|it| it.0)?;
        let index = self.completer.oldest().ok_or(EIO)?;
        self.cq
            .poll(|slot| self.completer.succeed(index, slot, received))
    }

    fn impossible(&self) -> (Report, Polled) {
        (Report::Impossible, self.qp.failure(7, Failure::General))
    }
}

fn done_if(done: bool) -> Report {
    if done {
        Report::Done
    } else {
        Report::Unknown
    }
}

fn plain(id: u64) -> bindings::ib_atomic_wr {
    send(id, bindings::IB_WR_SEND, &[])
}

fn unsignaled(id: u64) -> bindings::ib_atomic_wr {
    let mut request = plain(id);
    request.wr.send_flags = 0;
    request
}

#[kunit_tests(rdma_work_queues)]
mod suite {
    use super::*;

    #[test]
    fn a_slot_without_a_request_is_not_reported() -> Result {
        let mut bench = Bench::<Sends>::new()?;
        assert_eq!(bench.succeed(0)?, NOTHING);
        bench.post(&mut [plain(10)])?;
        for index in [1, DEPTH - 1, DEPTH, 10, u32::MAX] {
            assert_eq!(bench.succeed(index)?, NOTHING);
            assert_eq!(bench.fail(index)?, NOTHING);
        }
        assert_eq!(bench.succeed(0)?, bench.sent(10));
        Ok(())
    }

    #[test]
    fn the_short_cut_takes_only_the_oldest_plain_send_on_its_cq() -> Result {
        let mut bench = Bench::<Sends>::new()?;
        let (other, write) = (bench.rig.cq()?, send(12, bindings::IB_WR_RDMA_WRITE, &[]));
        let attempt = |cq: &Cq, completer: &mut Completer<Sends>, index| {
            cq.poll(|slot| done_if(completer.try_succeed(index, slot)))
        };
        bench.post(&mut [plain(10), plain(11), write, unsignaled(13)])?;
        assert_eq!(attempt(&other, &mut bench.completer, 0)?, NOTHING);
        for (index, id) in [
            (1, None),
            (DEPTH, None),
            (0, Some(10)),
            (0, None),
            (1, Some(11)),
        ] {
            let expected = id.map_or(NOTHING, |id| bench.sent(id));
            assert_eq!(attempt(&bench.cq, &mut bench.completer, index)?, expected);
        }
        for index in [2, 3] {
            assert_eq!(attempt(&bench.cq, &mut bench.completer, index)?, NOTHING);
            assert_eq!(bench.succeed(index)?.0, Report::Done);
        }
        Ok(())
    }

    #[test]
    fn the_short_cut_takes_only_a_receive_that_fits_on_its_cq() -> Result {
        let mut bench = Bench::<Receives>::new()?;
        let (other, list) = (
            bench.rig.cq()?,
            [request::Sge {
                length: 8,
                ..Default::default()
            }],
        );
        assert_eq!(
            bench
                .qp
                .receive(&mut [receive(7, &list)], take_all!(bench.queue)),
            Ok(())
        );
        let mut attempt = |cq: &Cq, length| {
            cq.poll(|slot| done_if(bench.completer.try_succeed(0, slot, message(length))))
        };
        assert_eq!([attempt(&other, 8)?, attempt(&bench.cq, 9)?], [NOTHING; 2]);
        assert_eq!(
            attempt(&bench.cq, 8)?.1,
            bench.qp.success(7, bindings::IB_WC_RECV, 8)
        );
        assert_eq!(attempt(&bench.cq, 8)?, NOTHING);
        Ok(())
    }

    #[test]
    fn a_request_is_reported_once() -> Result {
        let mut bench = Bench::<Sends>::new()?;
        bench.post(&mut [plain(10), plain(11)])?;
        assert_eq!(bench.succeed(0)?, bench.sent(10));
        let failed = bench.qp.failure(11, Failure::RemoteAccess);
        assert_eq!(bench.fail(1)?, (Report::Done, failed));
        for index in [0, 1] {
            assert_eq!(bench.succeed(index)?, NOTHING);
            assert_eq!(bench.fail(index)?, NOTHING);
        }
        assert!(bench.completer.is_empty());
        Ok(())
    }

    #[test]
    fn a_completion_names_the_qp_of_its_request() -> Result {
        let mut bench = Bench::<Sends>::new()?;
        let other = bench.rig.qp(&bench.cq, Shape::default())?;
        let (mut queue, mut completer) = WorkQueue::<Sends>::new(&other.handle, DEPTH)?;
        bench.post(&mut [plain(10)])?;
        assert_eq!(bench.cq.poll(|slot| completer.succeed(0, slot))?, NOTHING);

        assert_eq!(other.send(&mut [plain(20)], take_all!(queue)), Ok(()));
        let (_, polled) = bench.cq.poll(|slot| completer.succeed(0, slot))?;
        assert_eq!(polled, other.success(20, bindings::IB_WC_SEND, 0));
        assert_eq!(bench.succeed(0)?, bench.sent(10));
        Ok(())
    }

    #[test]
    fn a_request_is_reported_only_on_the_cq_of_its_queue() -> Result {
        let rig = Rig::software()?;
        let (send_cq, receive_cq) = (rig.cq()?, rig.cq()?);
        let shape = Shape {
            receive_cq: Some(&receive_cq),
            ..Shape::default()
        };
        let qp = rig.qp(&send_cq, shape)?;
        let (mut sends, mut sent) = WorkQueue::<Sends>::new(&qp.handle, DEPTH)?;
        let (mut receives, mut received) = WorkQueue::<Receives>::new(&qp.handle, DEPTH)?;
        assert_eq!(qp.send(&mut [plain(1)], take_all!(sends)), Ok(()));
        assert_eq!(
            qp.receive(&mut [receive(2, &[])], take_all!(receives)),
            Ok(())
        );

        let mut send = |slot: Slot<'_, '_>| sent.succeed(0, slot);
        let mut receive = |slot: Slot<'_, '_>| received.fail(0, slot, Failure::Flushed, 0);
        assert_eq!(receive_cq.poll(&mut send)?, NOTHING);
        assert_eq!(send_cq.poll(&mut receive)?, NOTHING);
        assert_eq!(
            send_cq.poll(send)?.1,
            qp.success(1, bindings::IB_WC_SEND, 0)
        );
        assert_eq!(receive_cq.poll(receive)?.1, qp.failure(2, Failure::Flushed));
        Ok(())
    }

    #[test]
    fn a_message_is_no_longer_than_its_buffers() -> Result {
        let mut bench = Bench::<Receives>::new()?;
        let lists: [(&[_], _); 3] = [(&[], 0), (&[bytes(9)], 9), (&[bytes(9), bytes(3)], 12)];
        for (list, room) in lists {
            let fits = bench.qp.success(7, bindings::IB_WC_RECV, room);
            assert_eq!(bench.pass(list, message(room))?, (Report::Done, fits));
            for arrival in [Arrival::Send, Arrival::SendWithImmediate(1)] {
                let long = Received {
                    arrival,
                    ..message(room + 1)
                };
                assert_eq!(bench.pass(list, long)?, bench.impossible());
            }
        }
        Ok(())
    }

    #[test]
    fn a_write_with_immediate_needs_a_connection_and_a_region() -> Result {
        let write = |length| Received {
            arrival: Arrival::WriteWithImmediate(1),
            ..message(length)
        };
        let mut bench = Bench::<Receives>::on(Rig::hardware()?, Shape::default())?;
        let opcode = bindings::IB_WC_RECV_RDMA_WITH_IMM;
        let _read_only = bench.rig.expose(Access::RemoteRead)?;
        assert_eq!(bench.pass(&[], write(0))?.1, bench.qp.success(7, opcode, 0));
        assert_eq!(bench.pass(&[bytes(8)], write(8))?, bench.impossible());
        // The region may go between the write and its completion.
        drop(bench.rig.expose(Access::RemoteWrite)?);
        assert_eq!(bench.pass(&[], write(8))?.1, bench.qp.success(7, opcode, 8));

        let mut bench = Bench::<Receives>::on(
            Rig::hardware()?,
            Shape {
                datagram: true,
                ..Shape::default()
            },
        )?;
        let _writable = bench.rig.expose(Access::RemoteWrite)?;
        assert_eq!(bench.pass(&[bytes(8)], write(0))?, bench.impossible());
        Ok(())
    }

    #[test]
    fn a_send_succeeds_only_as_what_it_was_posted_as() -> Result {
        let mut bench = Bench::<Sends>::new()?;
        let list = [bytes(5), bytes(6)];
        for (posted, completed, length) in [
            (bindings::IB_WR_SEND, bindings::IB_WC_SEND, 0),
            (bindings::IB_WR_SEND_WITH_IMM, bindings::IB_WC_SEND, 0),
            (bindings::IB_WR_RDMA_READ, bindings::IB_WC_RDMA_READ, 11),
            (bindings::IB_WR_RDMA_WRITE, bindings::IB_WC_RDMA_WRITE, 0),
            (
                bindings::IB_WR_RDMA_WRITE_WITH_IMM,
                bindings::IB_WC_RDMA_WRITE,
                0,
            ),
            (
                bindings::IB_WR_ATOMIC_CMP_AND_SWP,
                bindings::IB_WC_COMP_SWAP,
                8,
            ),
            (
                bindings::IB_WR_ATOMIC_FETCH_AND_ADD,
                bindings::IB_WC_FETCH_ADD,
                8,
            ),
        ] {
            bench.post(&mut [send(1, posted, &list)])?;
            let expected = (Report::Done, bench.qp.success(1, completed, length));
            assert_eq!(
                bench.succeed(bench.completer.oldest().ok_or(EIO)?)?,
                expected
            );
        }

        bench.post(&mut [send(2, bindings::IB_WR_LOCAL_INV, &[])])?;
        let expected = (Report::Impossible, bench.qp.failure(2, Failure::General));
        assert_eq!(
            bench.succeed(bench.completer.oldest().ok_or(EIO)?)?,
            expected
        );
        Ok(())
    }

    #[test]
    fn a_signaled_request_cannot_be_skipped() -> Result {
        let mut bench = Bench::<Sends>::new()?;
        // Each round starts one slot further on, so the end of the ring comes at every place.
        for first in 0..DEPTH {
            let last = (first + 3) % DEPTH;
            bench.post(&mut [unsignaled(1), plain(2), plain(3), plain(4)])?;
            let (_, skipped) = bench.sent(2);
            assert_eq!(bench.succeed(last)?, (Report::Skipped, skipped));
            let skipped = bench.qp.failure(3, Failure::Flushed);
            assert_eq!(bench.fail(last)?, (Report::Skipped, skipped));
            assert_eq!(bench.succeed(last)?, bench.sent(4));
            bench.post(&mut [plain(5)])?;
            assert_eq!(bench.succeed(first)?, bench.sent(5));
        }
        Ok(())
    }

    #[test]
    fn a_receive_cannot_be_skipped() -> Result {
        let mut bench = Bench::<Receives>::new()?;
        let mut list = [receive(1, &[]), receive(2, &[])];
        assert_eq!(bench.qp.receive(&mut list, take_all!(bench.queue)), Ok(()));
        let polled = bench
            .cq
            .poll(|slot| bench.completer.succeed(1, slot, message(0)))?;
        assert_eq!(
            polled,
            (Report::Skipped, bench.qp.failure(1, Failure::General))
        );
        assert_eq!(bench.queue.outstanding(), 1);
        Ok(())
    }

    #[test]
    fn an_unsignaled_request_is_reported_only_if_it_fails() -> Result {
        let mut bench = Bench::<Sends>::new()?;
        bench.post(&mut [unsignaled(1), unsignaled(2), unsignaled(3)])?;
        assert_eq!(bench.succeed(0)?, (Report::Done, None));
        assert_eq!(bench.fail(2)?.1, bench.qp.failure(3, Failure::RemoteAccess));
        assert_eq!(bench.fail(1)?, NOTHING);

        let mut bench = Bench::<Sends>::on(
            Rig::software()?,
            Shape {
                signal_all: true,
                ..Shape::default()
            },
        )?;
        bench.post(&mut [unsignaled(1), unsignaled(2)])?;
        assert_eq!(bench.succeed(1)?.0, Report::Skipped);
        assert_eq!(bench.succeed(1)?, bench.sent(2));
        Ok(())
    }

    #[test]
    fn a_list_goes_only_into_its_own_queue() -> Result {
        let mut bench = Bench::<Sends>::new()?;
        let (mut receives, _) = WorkQueue::<Receives>::new(&bench.qp.handle, DEPTH)?;
        let (other, srq) = (bench.rig.qp(&bench.cq, Shape::default())?, bench.rig.srq()?);
        let (refused, list) = (Err((EINVAL, 0)), &mut [receive(1, &[])]);
        assert_eq!(other.send(&mut [plain(1)], take_all!(bench.queue)), refused);
        assert_eq!(other.receive(list, take_all!(receives)), refused);
        assert_eq!(srq.receive(list, take_all!(receives)), refused);
        assert_eq!((bench.queue.head(), receives.head()), (0, 0));
        Ok(())
    }

    #[test]
    fn the_consumer_is_told_what_was_taken_whatever_the_provider_returns() -> Result {
        let mut bench = Bench::<Sends>::new()?;
        for (taken, result, expected) in [
            (2, Err(EBUSY), Ok(())),
            (1, Err(EBUSY), Err((EBUSY, 1))),
            (1, Ok(()), Err((EIO, 1))),
            (0, Ok(()), Err((EIO, 0))),
        ] {
            let posted = bench.qp.send(&mut [plain(1), plain(2)], |requests| {
                let mut posting = bench.queue.post(requests)?;
                for _ in 0..taken {
                    posting.next_request()?.ok_or(ENOENT)?.commit();
                }
                // To have looked at a request is not to have taken it.
                let _ = posting.next_request()?;
                result
            });
            assert_eq!((posted, bench.queue.outstanding()), (expected, taken));
            bench.reset()?;
        }
        Ok(())
    }

    #[test]
    fn a_full_queue_overwrites_nothing() -> Result {
        let mut bench = Bench::<Sends>::new()?;
        let posted = bench
            .qp
            .send(&mut [0, 1, 2, 3, 4].map(plain), take_all!(bench.queue));
        assert_eq!(posted, Err((ENOMEM, 4)));
        assert_eq!(bench.succeed(0)?, bench.sent(0));
        assert_eq!(bench.post(&mut [plain(4)]), Ok(()));
        Ok(())
    }

    #[test]
    fn a_qp_has_one_queue_of_each_kind() -> Result {
        let bench = Bench::<Sends>::new()?;
        assert_eq!(
            WorkQueue::<Sends>::new(&bench.qp.handle, 1).err(),
            Some(EBUSY)
        );
        assert!(WorkQueue::<Receives>::new(&bench.qp.handle, 1).is_ok());
        assert_eq!(
            WorkQueue::<Receives>::new(&bench.qp.handle, 1).err(),
            Some(EBUSY)
        );
        Ok(())
    }

    #[test]
    fn no_request_outlasts_a_reset() -> Result {
        let mut bench = Bench::<Sends>::new()?;
        bench.post(&mut [plain(1), plain(2)])?;
        assert_eq!(bench.qp.modify(QpState::Reset, || Ok(())), Err(EIO));

        bench.reset()?;
        assert_eq!((bench.fail(0)?, bench.fail(1)?), (NOTHING, NOTHING));
        bench.post(&mut [plain(3)])?;
        assert_eq!(bench.succeed(0)?, bench.sent(3));

        // It is not enough to empty one of the two queues.
        let _receives = WorkQueue::<Receives>::new(&bench.qp.handle, DEPTH)?;
        assert_eq!(bench.reset(), Err(EIO));
        Ok(())
    }

    #[test]
    fn a_queue_is_emptied_only_by_a_reset_of_its_qp() -> Result {
        let mut bench = Bench::<Sends>::new()?;
        let other = bench.rig.qp(&bench.cq, Shape::default())?;
        let (_, mut foreign) = WorkQueue::<Sends>::new(&other.handle, DEPTH)?;
        bench.post(&mut [plain(1)])?;

        let mut reset = || bench.queue.reset(&mut bench.completer);
        assert_eq!(reset(), Err(EINVAL));
        assert_eq!(bench.qp.modify(QpState::Err, &mut reset), Err(EINVAL));
        assert_eq!(other.modify(QpState::Reset, &mut reset), Err(EINVAL));
        // A reset that has failed leaves no licence behind.
        assert_eq!(bench.qp.modify(QpState::Reset, || Err(EBUSY)), Err(EBUSY));
        assert_eq!(reset(), Err(EINVAL));
        let mixed = || bench.queue.reset(&mut foreign);
        assert_eq!(bench.qp.modify(QpState::Reset, mixed), Err(EINVAL));
        assert_eq!(bench.succeed(0)?, bench.sent(1));
        Ok(())
    }
}
