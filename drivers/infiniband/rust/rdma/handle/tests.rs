// SPDX-License-Identifier: GPL-2.0

//! What a provider can do with its handles as their objects come and go.

use kernel::{
    sync::{
        atomic::{
            AtomicFlag,
            Relaxed, //
        },
        Arc, //
    },
    time::{
        delay::fsleep,
        Delta, //
    },
    workqueue::{
        self,
        impl_has_work,
        new_work,
        Work,
        WorkItem, //
    },
};

use super::*;
use crate::{
    fake::{
        consumer::{
            Held,
            Rig,
            Shape, //
        },
        Call, //
    },
    qp::{
        QpEvent,
        QpState, //
    },
    srq::SrqEvent, //
};

/// A handle in the hands of another task.
#[pin_data]
struct Holder {
    _handle: KBox<dyn Send>,
    dropped: Arc<AtomicFlag>,
    #[pin]
    work: Work<Self>,
}

impl_has_work! {
    impl HasWork<Self> for Holder { self.work }
}

impl WorkItem for Holder {
    type Pointer = Pin<KBox<Self>>;

    fn run(this: Pin<KBox<Self>>) {
        fsleep(Delta::from_millis(50));
        this.dropped.store(true, Relaxed);
    }
}

/// Has another task drop `handle`, long after a verb that did not wait would have returned. The
/// flag is set just before.
fn drop_later(handle: impl Send + 'static) -> Result<Arc<AtomicFlag>> {
    let dropped = Arc::new(AtomicFlag::new(false), GFP_KERNEL)?;
    let (_handle, flag): (KBox<dyn Send>, _) = (KBox::new(handle, GFP_KERNEL)?, dropped.clone());
    let holder = pin_init!(Holder {
        _handle,
        dropped: flag,
        work <- new_work!("Holder::work"),
    });
    workqueue::system_dfl().enqueue(KBox::pin_init(holder, GFP_KERNEL)?);
    Ok(dropped)
}

/// Destroys an object, whose provider gives its handle to `provider` when it hears of that.
fn destroy<H, C, T>(rig: &Rig, held: Held<H, C>, mut provider: impl FnMut(H) -> T) -> Result<T> {
    let (mut handle, mut result) = (Some(held.handle), None);
    let script = |_: Call<'_, '_>| {
        result = handle.take().map(&mut provider);
        Ok(())
    };
    rig.fake().during(script, || drop(held.object));
    result.ok_or(EIO)
}

#[kunit_tests(rdma_handles)]
mod suite {
    use super::*;

    #[test]
    fn nothing_is_heard_of_an_object_that_is_being_created() -> Result {
        let rig = Rig::software()?;
        let (cq, mut calls) = (rig.cq()?, 0);
        let script = |call: Call<'_, '_>| {
            match call {
                Call::CreateCq(mut notifier) => {
                    notifier.completion();
                    notifier.errors().error();
                }
                Call::CreateQp(request) => request.handle.event(QpEvent::Fatal),
                Call::CreateSrq(notifier) => notifier.event(SrqEvent::Error),
                _ => return Ok(()),
            }
            calls += 1;
            Ok(())
        };
        rig.fake().during(script, || -> Result {
            rig.create_cq()?;
            rig.create_srq()?;
            rig.create_qp(&cq, Shape::default()).map(drop)
        })?;
        assert_eq!((calls, rig.heard()), (3, 0));
        Ok(())
    }

    #[test]
    fn a_cq_is_notified_only_once_a_qp_uses_it() -> Result {
        let rig = Rig::software()?;
        let mut cq = rig.cq()?;
        cq.handle.completion();
        assert_eq!(rig.heard(), 0);
        let _qp = rig.qp(&cq, Shape::default())?;
        cq.handle.completion();
        assert_eq!(rig.heard(), 1);
        Ok(())
    }

    #[test]
    fn no_event_comes_from_an_object_that_is_being_destroyed() -> Result {
        let rig = Rig::software()?;
        let (cq, srq) = (rig.cq()?, rig.srq()?);
        let qp = rig.qp(&cq, Shape::default())?;
        qp.handle.event(QpEvent::Fatal);
        srq.handle.event(SrqEvent::Error);
        cq.handle.errors().error();
        assert_eq!(rig.heard(), 3);

        destroy(&rig, qp, |handle| handle.event(QpEvent::Fatal))?;
        destroy(&rig, srq, |notifier| notifier.event(SrqEvent::Error))?;
        destroy(&rig, cq, |notifier| notifier.errors().error())?;
        assert_eq!(rig.heard(), 0);
        Ok(())
    }

    #[test]
    fn destruction_waits_for_the_last_handle() -> Result {
        let rig = Rig::software()?;
        let (cq, srq) = (rig.cq()?, rig.srq()?);
        let qp = rig.qp(&cq, Shape::default())?;
        assert!(destroy(&rig, qp, drop_later)??.load(Relaxed));
        assert!(destroy(&rig, srq, drop_later)??.load(Relaxed));
        assert!(destroy(&rig, cq, drop_later)??.load(Relaxed));
        Ok(())
    }

    #[test]
    fn a_failed_creation_waits_for_the_last_handle() -> Result {
        let rig = Rig::software()?;
        let mut dropped = None;
        let script = |call: Call<'_, '_>| {
            if let Call::CreateSrq(notifier) = call {
                dropped = Some(drop_later(notifier)?);
            }
            Err(ENOSPC)
        };
        assert_eq!(
            rig.fake().during(script, || rig.create_srq()).err(),
            Some(ENOSPC)
        );
        assert!(dropped.ok_or(EIO)?.load(Relaxed));
        Ok(())
    }

    #[test]
    fn the_last_wqe_is_reached_once_for_each_life() -> Result {
        let rig = Rig::software()?;
        let (cq, srq) = (rig.cq()?, rig.srq()?);
        rig.qp(&cq, Shape::default())?
            .handle
            .event(QpEvent::LastWqeReached);
        assert_eq!(rig.heard(), 0);

        let shape = Shape {
            srq: Some(&srq),
            ..Shape::default()
        };
        let qp = rig.qp(&cq, shape)?;
        let heard = || {
            qp.handle.event(QpEvent::LastWqeReached);
            rig.heard()
        };
        for _ in 0..2 {
            qp.modify(QpState::Err, || Ok(()))?;
            assert_eq!((heard(), heard()), (1, 0));
            assert_eq!(qp.modify(QpState::Init, || Err(EINVAL)), Err(EINVAL));
            assert_eq!(heard(), 0);
            qp.modify(QpState::Reset, || Ok(()))?;
            // The consumer has finished with the QP's last life, and has not begun the next.
            assert_eq!(heard(), 0);
            qp.modify(QpState::Init, || Ok(()))?;
        }

        // The event of one life arrives in the next, which still gets its own.
        for state in [QpState::Err, QpState::Reset, QpState::Init, QpState::Rtr] {
            qp.modify(state, || Ok(()))?;
        }
        assert_eq!(heard(), 1);
        qp.modify(QpState::Err, || Ok(()))?;
        assert_eq!((heard(), heard()), (1, 0));

        // One that comes during the move to RTR is heard after it, if that succeeds.
        for (result, expected) in [(Err(EIO), 0), (Ok(()), 1)] {
            qp.modify(QpState::Reset, || Ok(()))?;
            qp.modify(QpState::Init, || Ok(()))?;
            let mut early = 1;
            let _ = qp.modify(QpState::Rtr, || {
                early = heard();
                result
            });
            assert_eq!((early, rig.heard()), (0, expected));
        }
        Ok(())
    }
}
