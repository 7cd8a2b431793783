// SPDX-License-Identifier: GPL-2.0

//! What a consumer sees of a provider that misuses an SRQ.

use super::*;
use crate::{
    fake::consumer::{
        bytes,
        message,
        receive,
        take_all,
        Cq,
        Polled,
        Qp,
        Rig,
        Shape,
        Srq, //
    },
    qp::{
        QpEvent,
        QpState, //
    },
};

const DEPTH: u32 = 4;
const NOTHING: (Report, Polled) = (Report::Unknown, None);

/// An SRQ whose first two slots hold the requests 10 and 11, of 8 bytes each.
struct Bench {
    queue: SharedQueue,
    srq: Srq,
    cq: Cq,
    rig: Rig,
}

impl Bench {
    fn new(rig: Rig) -> Result<Self> {
        let (cq, srq) = (rig.cq()?, rig.srq()?);
        let (mut queue, list) = (SharedQueue::new(&srq.handle, DEPTH)?, [bytes(8)]);
        let posted = srq.receive(&mut [10, 11].map(|id| receive(id, &list)), take_all!(queue));
        posted.map_err(|it| it.0)?;
        Ok(Self {
            queue,
            srq,
            cq,
            rig,
        })
    }

    fn qp_of(&self, srq: Option<&Srq>) -> Result<Qp> {
        let shape = Shape {
            srq,
            ..Shape::default()
        };
        self.rig.qp(&self.cq, shape)
    }

    fn qp(&self) -> Result<Qp> {
        self.qp_of(Some(&self.srq))
    }

    fn succeed(&mut self, qp: &Qp, index: u32, length: u32) -> Result<(Report, Polled)> {
        self.cq
            .poll(|slot| self.queue.succeed(&qp.handle, index, slot, message(length)))
    }

    fn fail(&mut self, qp: &Qp, index: u32) -> Result<(Report, Polled)> {
        self.cq.poll(|slot| {
            self.queue
                .fail(&qp.handle, index, slot, Failure::Flushed, 0)
        })
    }

    /// Whether neither a success nor a failure of `index` can be reported in the name of `qp`.
    fn refuses(&mut self, qp: &Qp, index: u32) -> Result<bool> {
        Ok(self.succeed(qp, index, 0)? == NOTHING && self.fail(qp, index)? == NOTHING)
    }
}

#[kunit_tests(rdma_shared_queues)]
mod suite {
    use super::*;

    #[test]
    fn only_a_posted_request_is_reported_and_only_once() -> Result {
        let mut bench = Bench::new(Rig::software()?)?;
        let qp = bench.qp()?;
        assert_eq!(
            bench.succeed(&qp, 1, 8)?.1,
            qp.success(11, bindings::IB_WC_RECV, 8)
        );
        assert_eq!(bench.fail(&qp, 0)?.1, qp.failure(10, Failure::Flushed));
        for index in [0, 1, 2, DEPTH - 1, DEPTH, u32::MAX] {
            assert!(bench.refuses(&qp, index)?);
        }
        Ok(())
    }

    #[test]
    fn a_message_is_no_longer_than_its_shared_buffers() -> Result {
        let mut bench = Bench::new(Rig::software()?)?;
        let qp = bench.qp()?;
        let expected = (Report::Impossible, qp.failure(10, Failure::General));
        assert_eq!(bench.succeed(&qp, 0, 9)?, expected);
        assert!(bench.refuses(&qp, 0)?);
        Ok(())
    }

    #[test]
    fn a_completion_names_a_qp_of_the_srq() -> Result {
        let mut bench = Bench::new(Rig::software()?)?;
        let other = bench.rig.srq()?;
        assert!(bench.refuses(&bench.qp_of(Some(&other))?, 0)?);
        assert!(bench.refuses(&bench.qp_of(None)?, 0)?);
        assert_eq!(bench.fail(&bench.qp()?, 0)?.0, Report::Done);
        Ok(())
    }

    #[test]
    fn a_completion_comes_on_the_receive_cq_of_its_qp() -> Result {
        let mut bench = Bench::new(Rig::software()?)?;
        let cq = bench.rig.cq()?;
        let shape = Shape {
            receive_cq: Some(&cq),
            srq: Some(&bench.srq),
            ..Shape::default()
        };
        let qp = bench.rig.qp(&bench.cq, shape)?;
        assert!(bench.refuses(&qp, 0)?);
        let polled = cq.poll(|slot| bench.queue.succeed(&qp.handle, 0, slot, message(1)))?;
        assert_eq!(polled.1, qp.success(10, bindings::IB_WC_RECV, 1));
        Ok(())
    }

    #[test]
    fn a_qp_in_reset_receives_nothing() -> Result {
        let mut bench = Bench::new(Rig::software()?)?;
        let qp = bench.qp()?;
        qp.modify(QpState::Reset, || Ok(()))?;
        assert!(bench.refuses(&qp, 0)?);
        assert_eq!(qp.modify(QpState::Init, || Err(EBUSY)), Err(EBUSY));
        assert!(bench.refuses(&qp, 0)?);
        qp.modify(QpState::Init, || Ok(()))?;
        qp.modify(QpState::Rtr, || Ok(()))?;
        assert_eq!(bench.fail(&qp, 0)?.0, Report::Done);
        Ok(())
    }

    #[test]
    fn only_hardware_has_completions_left_after_the_last_wqe() -> Result {
        for (hardware, expected) in [(false, Report::Unknown), (true, Report::Done)] {
            let mut bench = Bench::new(if hardware {
                Rig::hardware()
            } else {
                Rig::software()
            }?)?;
            let qp = bench.qp()?;
            qp.handle.event(QpEvent::LastWqeReached);
            assert_eq!(bench.fail(&qp, 0)?.0, expected);
        }
        Ok(())
    }

    #[test]
    fn a_software_qp_takes_nothing_until_it_is_ready_to_receive() -> Result {
        let mut bench = Bench::new(Rig::software()?)?;
        let qp = bench.qp()?;
        qp.modify(QpState::Reset, || Ok(()))?;
        qp.modify(QpState::Init, || Ok(()))?;
        assert_eq!(qp.modify(QpState::Rtr, || Err(EIO)), Err(EIO));
        assert_eq!(bench.fail(&qp, 0)?.0, Report::Unknown);

        // The event of its last life does not end the new one.
        qp.modify(QpState::Rtr, || Ok(()))?;
        qp.handle.event(QpEvent::LastWqeReached);
        assert_eq!(bench.fail(&qp, 0)?.0, Report::Done);
        Ok(())
    }

    #[test]
    fn a_list_goes_only_into_its_own_srq() -> Result {
        let mut bench = Bench::new(Rig::software()?)?;
        let (other, qp) = (bench.rig.srq()?, bench.qp()?);
        let (refused, list) = (Err((EINVAL, 0)), &mut [receive(1, &[])]);
        assert_eq!(other.receive(list, take_all!(bench.queue)), refused);
        assert_eq!(qp.receive(list, take_all!(bench.queue)), refused);
        assert!(bench.refuses(&qp, 2)?);
        Ok(())
    }

    #[test]
    fn the_consumer_is_told_what_the_srq_took() -> Result {
        let mut bench = Bench::new(Rig::software()?)?;
        let list = &mut [receive(12, &[])];
        let only_look = bench.srq.receive(list, |requests| {
            bench.queue.post(requests)?.next_request().map(drop)
        });
        assert_eq!(only_look, Err((EIO, 0)));
        let take_and_fail = bench.srq.receive(list, |requests| {
            bench
                .queue
                .post(requests)?
                .next_request()?
                .ok_or(ENOENT)?
                .commit();
            Err(EBUSY)
        });
        assert_eq!(take_and_fail, Ok(()));
        assert_eq!(
            bench.srq.receive(list, take_all!(bench.queue)),
            Err((ENOMEM, 0))
        );
        Ok(())
    }

    #[test]
    fn free_slots_are_used_in_the_order_in_which_they_were_freed() -> Result {
        const STEPS: u32 = 5;
        // Each step frees one of the slots, whether or not it is in use, or else posts.
        const CHOICES: u32 = DEPTH + 1;

        let rig = Rig::software()?;
        let srq = rig.srq()?;
        assert_eq!(SharedQueue::new(&srq.handle, 0).err(), Some(EINVAL));
        let mut free = KVec::with_capacity(DEPTH as usize, GFP_KERNEL)?;
        for history in 0..CHOICES.pow(STEPS) {
            let mut queue = SharedQueue::new(&srq.handle, DEPTH)?;
            free.clear();
            (0..DEPTH).try_for_each(|index| free.push_within_capacity(index))?;

            // Two posts come first, so that short histories fill the queue, and a last one shows
            // what is at the front.
            for step in 0..STEPS + 3 {
                let choice = match step.checked_sub(2) {
                    Some(step @ ..STEPS) => history / CHOICES.pow(step) % CHOICES,
                    _ => DEPTH,
                };
                if choice < DEPTH {
                    queue.discard(choice);
                    if !free.contains(&choice) {
                        free.push_within_capacity(choice)?;
                    }
                } else {
                    let mut taken = None;
                    let _ = srq.receive(&mut [receive(0, &[])], |requests| {
                        let mut posting = queue.post(requests)?;
                        let next = posting.next_request()?.ok_or(ENOENT)?;
                        taken = Some(next.index());
                        next.commit();
                        Ok(())
                    });
                    assert_eq!(taken, (free.len() > 1).then(|| free.remove(0)).transpose()?);
                }
                assert_eq!(Some(&queue.last_free()), free.last());
            }
        }
        Ok(())
    }
}
