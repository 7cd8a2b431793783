// SPDX-License-Identifier: GPL-2.0

//! Asynchronous events of a device and its ports.

use core::mem::ManuallyDrop;

use kernel::{
    new_spinlock_irq,
    prelude::*,
    sync::{
        Arc,
        SpinLockIrq, //
    }, //
};

use crate::{
    bindings,
    c_enum::c_enum, //
};

c_enum! {
    /// An asynchronous event of a port.
    ///
    /// In C: [`enum ib_event_type`](srctree/include/rdma/ib_verbs.h).
    #[doc(alias = "ib_event_type")]
    pub enum PortEvent {
        /// The port has become active.
        Active = IB_EVENT_PORT_ACTIVE,
        /// The port is no longer active.
        Error = IB_EVENT_PORT_ERR,
        /// Its LID has changed.
        LidChange = IB_EVENT_LID_CHANGE,
        /// Its P_Key table has changed.
        PkeyChange = IB_EVENT_PKEY_CHANGE,
        /// Its GID table has changed.
        GidChange = IB_EVENT_GID_CHANGE,
        /// The subnet manager wants clients to register again.
        ClientReregister = IB_EVENT_CLIENT_REREGISTER,
    }
}

/// Where a device's events go.
///
/// # Invariants
///
/// In `Open`, the device is alive and the core's caches for it are set up.
enum Route {
    Unused,
    /// The device is being registered, and the core cannot take its events yet.
    Claimed,
    Open(*mut bindings::ib_device),
    Closed,
}

// SAFETY: The core takes a device's events from any thread.
unsafe impl Send for Route {}

/// Reports the events of one device, from any context.
///
/// It exists before the device is registered, so that interrupts can be set up first. Events are
/// dropped while the device has no clients.
///
/// In C: [`struct ib_event`](srctree/include/rdma/ib_verbs.h).
///
/// # Examples
///
/// ```
/// use rdma::event::{DeviceNotifier, PortEvent};
///
/// fn port_changed(notifier: &DeviceNotifier, port: u8, active: bool) {
///     let event = if active { PortEvent::Active } else { PortEvent::Error };
///     notifier.port_event(port, event);
/// }
/// ```
#[doc(alias = "ib_event")]
#[derive(Clone)]
pub struct DeviceNotifier(Arc<SpinLockIrq<Route>>);

impl DeviceNotifier {
    /// Makes a notifier, for one [`Registration`](crate::device::Registration) at a time.
    pub fn new() -> Result<Self> {
        Arc::pin_init(new_spinlock_irq!(Route::Unused), GFP_KERNEL).map(Self)
    }

    /// Reports an event of a port.
    pub fn port_event(&self, port: u8, event: PortEvent) {
        self.dispatch(Some(port), event as u32);
    }

    /// Reports that the device has failed.
    pub fn fatal(&self) {
        self.dispatch(None, bindings::IB_EVENT_DEVICE_FATAL);
    }

    fn dispatch(&self, port: Option<u8>, event: bindings::ib_event_type) {
        let route = self.0.lock();
        let Route::Open(device) = *route else { return };
        // SAFETY: The device is alive while the route is open, and the field never changes.
        let ports = 1..=unsafe { (*device).phys_port_cnt };
        if port.is_some_and(|port| !ports.contains(&port.into())) {
            return;
        }
        let event = bindings::ib_event {
            device,
            element: bindings::ib_event__bindgen_ty_1 {
                port_num: ManuallyDrop::new(port.unwrap_or(0).into()),
            },
            event,
        };
        // SAFETY: The lock keeps the route open, and `close` waits for the work that this queues.
        unsafe { bindings::ib_dispatch_event(&event) };
    }

    /// Reserves the notifier for a device; `EBUSY` while it serves another.
    pub(crate) fn claim(self) -> Result<Claim> {
        let mut route = self.0.lock();
        if !matches!(*route, Route::Unused) {
            return Err(EBUSY);
        }
        *route = Route::Claimed;
        drop(route);
        Ok(Claim(self))
    }
}

/// A notifier's service to one device. Once this is dropped, the notifier can serve another.
pub(crate) struct Claim(DeviceNotifier);

impl Claim {
    fn route(&self) -> &SpinLockIrq<Route> {
        &self.0 .0
    }

    /// Lets events through, unless the notifier has been closed.
    ///
    /// # Safety
    ///
    /// The core must have set up its caches for `device`, which must live until [`Self::close`]
    /// has returned.
    pub(crate) unsafe fn open(&self, device: *mut bindings::ib_device) {
        let mut route = self.route().lock();
        if matches!(*route, Route::Claimed) {
            // INVARIANT: By the safety requirements.
            *route = Route::Open(device);
        }
    }

    /// Drops all later events, and waits until the earlier ones have been delivered.
    pub(crate) fn close(&self) {
        *self.route().lock() = Route::Closed;
        // SAFETY: The queue exists for as long as the core is loaded.
        unsafe { bindings::__flush_workqueue(bindings::ib_wq) };
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        *self.route().lock() = Route::Unused;
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(rdma_events)]
mod tests {
    use super::*;

    #[test]
    fn a_notifier_serves_one_device_at_a_time() -> Result {
        let notifier = DeviceNotifier::new()?;
        let claim = notifier.clone().claim()?;
        assert_eq!(notifier.clone().claim().err(), Some(EBUSY));
        claim.close();
        assert_eq!(notifier.clone().claim().err(), Some(EBUSY));
        drop(claim);
        assert!(notifier.claim().is_ok());
        Ok(())
    }
}
