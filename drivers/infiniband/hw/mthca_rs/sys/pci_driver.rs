// SPDX-License-Identifier: GPL-2.0

//! Gap: [`pci::Driver`] has no callbacks for shutdown, sleep, reset and bus errors.
//!
//! C header: [`include/linux/pci.h`](srctree/include/linux/pci.h)

use kernel::{
    bindings,
    device::{
        self,
        CoreInternal, //
    },
    driver::{
        DriverLayout,
        RegistrationOps, //
    },
    pci,
    prelude::*,
    types::Opaque, //
};

/// The state of the way to a device after a bus error: `pci_channel_state_t`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ChannelState {
    /// A transaction has failed, but the device can still be reached.
    Normal,
    /// It cannot be reached until the bus has been reset.
    Frozen,
    /// Recovery has failed, and no other callback will follow.
    PermFailure,
}

/// A driver's vote on how to recover: `pci_ers_result_t`.
#[repr(u32)]
pub(crate) enum ErsResult {
    /// It needs no reset of the bus.
    CanRecover = bindings::pci_ers_result_PCI_ERS_RESULT_CAN_RECOVER,
    /// It needs one.
    NeedReset = bindings::pci_ers_result_PCI_ERS_RESULT_NEED_RESET,
    /// It has given the device up.
    Disconnect = bindings::pci_ers_result_PCI_ERS_RESULT_DISCONNECT,
    /// It is ready to resume.
    Recovered = bindings::pci_ers_result_PCI_ERS_RESULT_RECOVERED,
}

/// A PCI driver that the kernel can ask to let go of its device.
///
/// Each method may sleep, and runs with the device locked, after `probe` and before `unbind`. The
/// device may have been bound between the two calls of a pair, and so get the second alone.
pub(crate) trait Driver: pci::Driver {
    /// The system is about to halt, restart or run another kernel.
    fn shutdown(this: Pin<&Self::Data<'_>>);

    /// The system is about to sleep, or to make or load its image. No device is suspended yet. The
    /// PCI core later saves the configuration and takes the power away.
    fn pm_prepare(this: Pin<&Self::Data<'_>>);

    /// That is over or has failed, and every device has resumed.
    fn pm_complete(this: Pin<&Self::Data<'_>>);

    /// The function or its bus is about to be reset on request.
    fn reset_prepare(this: Pin<&Self::Data<'_>>);

    /// That is over, and the configuration has been restored.
    fn reset_done(this: Pin<&Self::Data<'_>>);

    /// A bus error has happened, or recovery from one has failed.
    fn error_detected(this: Pin<&Self::Data<'_>>, state: ChannelState) -> ErsResult;

    /// The bus has been reset after an error. The configuration has not been restored.
    fn slot_reset(this: Pin<&Self::Data<'_>>) -> ErsResult;

    /// Every driver on the bus has recovered.
    fn error_resume(this: Pin<&Self::Data<'_>>);
}

/// Registers a [`Driver`], as [`pci::Adapter`] does a [`pci::Driver`].
pub(crate) struct Adapter<T: Driver>(T);

// SAFETY: These are the items of `pci::Adapter`, which does the probing.
unsafe impl<T: Driver> DriverLayout for Adapter<T> {
    type DriverType = bindings::pci_driver;
    type DriverData<'bound> = T::Data<'bound>;
    const DEVICE_DRIVER_OFFSET: usize = pci::Adapter::<T>::DEVICE_DRIVER_OFFSET;
}

// SAFETY: `pci::Adapter` both registers and unregisters the driver.
unsafe impl<T: Driver> RegistrationOps for Adapter<T> {
    unsafe fn register(
        driver: &Opaque<bindings::pci_driver>,
        name: &'static CStr,
        module: &'static ThisModule,
    ) -> Result {
        let raw = driver.get();
        // SAFETY: The driver is not registered yet, so its fields are ours to set.
        unsafe {
            (*raw).shutdown = Some(Self::shutdown);
            (*raw).err_handler = Self::ERROR_HANDLERS;
            (*raw).driver.pm = Self::PM_OPS;
        }
        // SAFETY: The requirements are our own.
        unsafe { pci::Adapter::<T>::register(driver, name, module) }
    }

    unsafe fn unregister(driver: &Opaque<bindings::pci_driver>) {
        // SAFETY: The requirements are our own.
        unsafe { pci::Adapter::<T>::unregister(driver) }
    }
}

impl<T: Driver> Adapter<T> {
    const PM_OPS: &'static bindings::dev_pm_ops = &bindings::dev_pm_ops {
        prepare: Some(Self::pm_prepare),
        complete: Some(Self::pm_complete),
        ..pin_init::zeroed()
    };

    const ERROR_HANDLERS: &'static bindings::pci_error_handlers = &bindings::pci_error_handlers {
        error_detected: Some(Self::error_detected),
        slot_reset: Some(Self::slot_reset),
        resume: Some(Self::error_resume),
        reset_prepare: Some(Self::reset_prepare),
        reset_done: Some(Self::reset_done),
        ..pin_init::zeroed()
    };

    /// # Safety
    ///
    /// `dev` must be locked during `'a`, by somebody who has then found it bound to this driver. The
    /// cores call each function below in that way. Xen's `pcifront` does not: it reports errors
    /// without the lock, and so races with the probe and the removal of any driver.
    unsafe fn data<'a>(dev: *mut bindings::device) -> Pin<&'a T::Data<'a>> {
        // SAFETY: The device is valid and locked.
        // CAST: `Device` is a transparent wrapper of the C structure.
        let dev = unsafe { &*dev.cast::<device::Device<CoreInternal<'_>>>() };
        // SAFETY: Probing and unbinding hold the lock too, so the probe has stored this type, and
        // it has not been taken away.
        unsafe { dev.drvdata_borrow() }
    }

    /// # Safety
    ///
    /// As for [`Self::data`].
    unsafe fn pci_data<'a>(pdev: *mut bindings::pci_dev) -> Pin<&'a T::Data<'a>> {
        // SAFETY: By the safety requirements.
        unsafe { Self::data(&raw mut (*pdev).dev) }
    }

    extern "C" fn shutdown(pdev: *mut bindings::pci_dev) {
        // SAFETY: `device_shutdown()` locks the device.
        T::shutdown(unsafe { Self::pci_data(pdev) });
    }

    extern "C" fn pm_prepare(dev: *mut bindings::device) -> c_int {
        // SAFETY: `device_prepare()` locks the device.
        T::pm_prepare(unsafe { Self::data(dev) });
        0
    }

    extern "C" fn pm_complete(dev: *mut bindings::device) {
        // SAFETY: `device_complete()` locks the device.
        T::pm_complete(unsafe { Self::data(dev) });
    }

    extern "C" fn reset_prepare(pdev: *mut bindings::pci_dev) {
        // SAFETY: `pci_dev_save_and_disable()` asserts that the device is locked.
        T::reset_prepare(unsafe { Self::pci_data(pdev) });
    }

    extern "C" fn reset_done(pdev: *mut bindings::pci_dev) {
        // SAFETY: `pci_dev_restore()` runs under the same hold of the lock.
        T::reset_done(unsafe { Self::pci_data(pdev) });
    }

    extern "C" fn error_detected(
        pdev: *mut bindings::pci_dev,
        state: bindings::pci_channel_state_t,
    ) -> bindings::pci_ers_result_t {
        let state = match state {
            bindings::pci_channel_io_normal => ChannelState::Normal,
            bindings::pci_channel_io_frozen => ChannelState::Frozen,
            _ => ChannelState::PermFailure,
        };
        // SAFETY: Each step of error recovery locks the device.
        T::error_detected(unsafe { Self::pci_data(pdev) }, state) as u32
    }

    extern "C" fn slot_reset(pdev: *mut bindings::pci_dev) -> bindings::pci_ers_result_t {
        // SAFETY: Each step of error recovery locks the device.
        T::slot_reset(unsafe { Self::pci_data(pdev) }) as u32
    }

    extern "C" fn error_resume(pdev: *mut bindings::pci_dev) {
        // SAFETY: Each step of error recovery locks the device.
        T::error_resume(unsafe { Self::pci_data(pdev) });
    }
}
