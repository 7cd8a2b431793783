// SPDX-License-Identifier: GPL-2.0

//! Gap: the `kernel` crate has no PM notifiers, which tell of a system sleep while tasks still run.
//!
//! C header: [`include/linux/suspend.h`](srctree/include/linux/suspend.h)

use kernel::{
    bindings,
    container_of,
    prelude::*,
    sync::Arc,
    types::Opaque, //
};

use super::pci::Function;

/// Hears of each suspend, hibernation and loading of an image. The methods may sleep.
pub(crate) trait Sleeper: Send + Sync {
    /// Tasks are about to be frozen.
    fn before_sleep(&self);
    /// They have been thawed, or the attempt was called off. This may come without the first call.
    fn after_sleep(&self);
}

/// Calls a [`Sleeper`]. Its drop waits for a call in progress.
///
/// # Invariants
///
/// `block` is registered, if the kernel can sleep.
#[pin_data(PinnedDrop)]
pub(crate) struct Notifier<'a> {
    sleeper: Arc<dyn Sleeper + 'a>,
    #[pin]
    block: Opaque<bindings::notifier_block>,
}

// SAFETY: Any thread may unregister a notifier, and the sleeper is `Send`.
unsafe impl Send for Notifier<'_> {}

impl<'a> Notifier<'a> {
    pub(crate) fn new(_: Function<'a>, sleeper: Arc<dyn Sleeper + 'a>) -> Result<Pin<KBox<Self>>> {
        let block = Opaque::new(bindings::notifier_block {
            notifier_call: Some(Self::call),
            ..Default::default()
        });
        let this = KBox::pin_init(pin_init!(Self { sleeper, block }), GFP_KERNEL)?;
        // SAFETY: The block is pinned. The drop unregisters it, and the `Function` rules out a leak.
        // INVARIANT: The call fails only for a block that is registered already.
        #[cfg(CONFIG_PM_SLEEP)]
        unsafe {
            bindings::register_pm_notifier(this.block.get())
        };
        Ok(this)
    }

    /// # Safety
    ///
    /// `block` must be that of a `Notifier`, called by the chain.
    unsafe extern "C" fn call(
        block: *mut bindings::notifier_block,
        event: c_ulong,
        _: *mut c_void,
    ) -> c_int {
        // SAFETY: The block is embedded in a notifier, whose drop waits for this call.
        let this = unsafe { &*container_of!(Opaque::cast_from(block), Self, block) };
        match event as u32 {
            bindings::PM_SUSPEND_PREPARE
            | bindings::PM_HIBERNATION_PREPARE
            | bindings::PM_RESTORE_PREPARE => this.sleeper.before_sleep(),
            bindings::PM_POST_SUSPEND
            | bindings::PM_POST_HIBERNATION
            | bindings::PM_POST_RESTORE => this.sleeper.after_sleep(),
            _ => {}
        }
        bindings::NOTIFY_DONE as c_int
    }
}

#[pinned_drop]
impl PinnedDrop for Notifier<'_> {
    fn drop(self: Pin<&mut Self>) {
        // SAFETY: By the type invariant the block is registered.
        #[cfg(CONFIG_PM_SLEEP)]
        unsafe {
            bindings::unregister_pm_notifier(self.block.get())
        };
    }
}
