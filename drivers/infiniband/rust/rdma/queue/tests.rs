// SPDX-License-Identifier: GPL-2.0

//! When the event handler of a queue runs.

use core::mem::MaybeUninit;

use kernel::{
    impl_has_work,
    new_work,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc,
    },
    time::{
        delay::fsleep,
        Delta, //
    },
    types::Opaque,
    workqueue::{
        self,
        Work,
        WorkItem, //
    }, //
};

use super::*;
use crate::{
    registration::{
        Device,
        Header, //
    },
    roster::Roster, //
};

type Srq = Object<Counted<bindings::ib_srq>, ()>;

const EVENT: bindings::ib_event_type = bindings::IB_EVENT_SRQ_LIMIT_REACHED;
/// Long enough for a destroy that does not wait to overtake the handler.
const HANDLER_TIME: Delta = Delta::from_millis(100);

/// How many calls of the handler have begun, and how many have ended.
struct Calls(Atomic<u32>, Atomic<u32>);

impl Calls {
    fn counts(&self) -> (u32, u32) {
        (self.0.load(Relaxed), self.1.load(Relaxed))
    }
}

/// # Safety
///
/// `context` must point to [`Calls`].
unsafe extern "C" fn handler(_: *mut bindings::ib_event, context: *mut c_void) {
    // SAFETY: By the safety requirements.
    let calls = unsafe { &*context.cast::<Calls>() };
    calls.0.add(1, Relaxed);
    fsleep(HANDLER_TIME);
    calls.1.add(1, Relaxed);
}

/// Plays the core for an SRQ whose provider is `()`. `live` has the handle after creation, and
/// `destroy` has what `live` returns.
fn life<T>(
    create: impl FnOnce(&Handle<bindings::ib_srq>),
    live: impl FnOnce(Handle<bindings::ib_srq>, &Calls) -> T,
    destroy: impl FnOnce(T, &Calls),
) -> Result {
    let calls = Arc::new(Calls(Atomic::new(0), Atomic::new(0)), GFP_KERNEL)?;
    let mut device = KBox::<Device<()>>::new_uninit(GFP_KERNEL)?;
    let roster = KBox::pin_init(Roster::new(), GFP_KERNEL)?;
    let srq = KBox::new(Opaque::<Srq>::zeroed(), GFP_KERNEL)?;
    let raw = srq.get().cast::<bindings::ib_srq>();
    let mut kept = None;
    // SAFETY: The SRQ is zeroed and outlives its handles. Of the device, only the roster and the
    // empty provider are used.
    unsafe {
        (*raw).device = MaybeUninit::as_mut_ptr(&mut device).cast();
        (*(*raw).device.cast::<Header>()).roster = &raw const *roster;
        (*raw).event_handler = Some(handler);
        (*raw).srq_context = Arc::as_ptr(&calls).cast_mut().cast();
        Srq::create(raw, |(): &(), handle| {
            create(kept.insert(handle));
            Ok(())
        })?;
        let left = live(kept.ok_or(EINVAL)?, &calls);
        Srq::destroy(raw, |(): &(), ()| destroy(left, &calls));
    }
    Ok(())
}

fn raise(handle: &Handle<bindings::ib_srq>) {
    // SAFETY: The event is one of an SRQ.
    unsafe { handle.deliver(EVENT) };
}

/// Raises the event from another thread. `Queue::try_spawn` would do, but lockdep warns when two
/// crates use it, since each has its own copy of the name of its one lock class.
#[pin_data]
struct Raiser {
    handle: Handle<bindings::ib_srq>,
    #[pin]
    work: Work<Raiser>,
}

impl_has_work! {
    impl HasWork<Self> for Raiser { self.work }
}

impl WorkItem for Raiser {
    type Pointer = Pin<KBox<Self>>;

    fn run(this: Self::Pointer) {
        raise(&this.handle);
    }
}

#[kunit_tests(rdma_queue_events)]
mod cases {
    use super::*;

    #[test]
    fn events_arrive_only_between_creation_and_destruction() -> Result {
        let mut seen = [(0, 0); 3];
        let [created, used, destroyed] = &mut seen;
        life(
            raise,
            |handle, calls| {
                *created = calls.counts();
                raise(&handle);
                *used = calls.counts();
                handle
            },
            |handle, calls| {
                raise(&handle);
                *destroyed = calls.counts();
            },
        )?;
        assert_eq!(seen, [(0, 0), (1, 1), (1, 1)]);
        Ok(())
    }

    #[test]
    fn the_data_outlives_a_running_handler() -> Result {
        let mut seen = (0, 0);
        life(
            |_| (),
            |handle, calls| {
                let raiser = pin_init!(Raiser {
                    handle,
                    work <- new_work!("Raiser::work"),
                });
                let spawned = KBox::pin_init(raiser, GFP_KERNEL)
                    .map(|raiser| workqueue::system_dfl().enqueue(raiser));
                while spawned.is_ok() && calls.counts().0 == 0 {
                    fsleep(Delta::from_millis(1));
                }
            },
            |(), calls| seen = calls.counts(),
        )?;
        assert_eq!(seen, (1, 1));
        Ok(())
    }
}
