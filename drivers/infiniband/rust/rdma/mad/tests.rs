// SPDX-License-Identifier: GPL-2.0

//! The completion that a MAD comes with, through the core's own MAD layer.

use super::*;
use crate::{
    completion::Received,
    cq::CqNotifier,
    fake::{
        consumer::{
            message,
            Rig, //
        },
        Call,
        Fake, //
    },
    qp::QpType,
    work_queue::{
        Completer,
        Receives,
        Report,
        WorkQueue, //
    },
};

const WHOLE: u32 = (size_of::<Grh>() + MAD_SIZE) as u32;

/// The provider's side of QP0 and QP1.
#[derive(Default)]
struct Port {
    notifier: Option<CqNotifier>,
    cq: Option<*mut bindings::ib_cq>,
    queues: [Option<(WorkQueue<Receives>, Completer<Receives>)>; 2],
    /// What the next poll is to say of a slot of QP1, and what came of the last such attempt.
    due: Option<(u32, Received)>,
    report: Option<Report>,
    /// The QPs, the LID and the service level of the last MAD that has arrived.
    origin: Option<(u32, u32, u16, u8)>,
}

impl Port {
    fn play(&mut self, call: Call<'_, '_>) -> Result {
        match call {
            Call::CreateCq(notifier) if self.notifier.is_none() => self.notifier = Some(notifier),
            Call::CreateQp(qp) if matches!(qp.kind, QpType::Smi | QpType::Gsi) => {
                let ends = WorkQueue::new(&qp.handle, qp.capacity.receive_requests)?;
                self.queues[qp.kind as usize] = Some(ends);
                // SAFETY: The handle keeps the QP alive.
                self.cq = Some(unsafe { (*qp.handle.as_ptr()).recv_cq });
            }
            Call::Receive(requests) => {
                for (queue, _) in self.queues.iter_mut().flatten() {
                    let Ok(mut posting) = queue.post(requests) else {
                        continue;
                    };
                    while let Some(next) = posting.next_request()? {
                        let buffer = next.request().sges(1).ok_or(EINVAL)?[0].address as *mut u8;
                        let header = [
                            bindings::IB_MGMT_BASE_VERSION,
                            bindings::IB_MGMT_CLASS_PERF_MGMT,
                        ];
                        let mad = buffer.wrapping_add(size_of::<Grh>()).cast::<[u8; 2]>();
                        // SAFETY: A software device may write the buffer, which holds a whole MAD.
                        unsafe { mad.write(header.map(|field| field as u8)) };
                        next.commit();
                    }
                }
            }
            Call::Poll(completions) => {
                if let (Some((index, received)), Some((_, completer)), Some(slot)) =
                    (self.due.take(), &mut self.queues[1], completions.slot())
                {
                    self.report = Some(completer.succeed(index, slot, received));
                }
            }
            Call::Mad(request) => {
                self.origin = request
                    .origin
                    .map(|it| (it.local_qpn, it.source_qpn, it.slid, it.sl));
            }
            _ => {}
        }
        Ok(())
    }

    /// Says that the slot `index` of QP1 has `length` bytes. Tells whether a MAD came of that.
    fn arrive(&mut self, fake: &Fake, index: u32, length: u32) -> Result<(Report, bool)> {
        let (mut notifier, cq) = self.notifier.take().zip(self.cq).ok_or(EIO)?;
        (self.due, self.origin) = (Some((index, message(length))), None);
        // The MAD layer polls again for as long as it is told that it has missed something.
        fake.set_pending();
        let interrupt = || {
            notifier.completion();
            // SAFETY: The notifier keeps the CQ alive, and the MAD layer polls from a work item.
            unsafe { bindings::flush_work((&raw mut (*cq).__bindgen_anon_1).cast()) };
        };
        fake.during(|call| self.play(call), interrupt);
        self.notifier = Some(notifier);
        Ok((self.report.take().ok_or(EIO)?, self.origin.is_some()))
    }
}

#[kunit_tests(rdma_mads)]
mod suite {
    use super::*;

    #[test]
    fn a_mad_comes_only_from_a_posted_buffer_and_with_its_own_qp() -> Result {
        let (fake, options, mut early) = (Fake::new()?, Fake::options()?.mad(), Port::default());
        let _rig = fake.during(|call| early.play(call), || Rig::with(&fake, options))?;
        // Its handles must go before the device.
        let mut port = early;

        assert_eq!(
            port.arrive(&fake, u32::MAX, WHOLE)?,
            (Report::Unknown, false)
        );
        assert_eq!(port.arrive(&fake, 0, WHOLE)?, (Report::Done, true));
        assert_eq!(port.origin, Some((1, 3, 4, 5)));
        assert_eq!(
            port.arrive(&fake, 1, WHOLE + 1)?,
            (Report::Impossible, false)
        );
        assert_eq!(port.arrive(&fake, 1, WHOLE)?, (Report::Unknown, false));
        Ok(())
    }
}
