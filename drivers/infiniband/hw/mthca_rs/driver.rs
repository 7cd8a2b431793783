// SPDX-License-Identifier: GPL-2.0

//! Binding to a card's PCI function, and what the kernel may ask of that.

use kernel::{
    device::Core,
    new_mutex,
    pci::{
        self,
        DeviceId,
        Vendor, //
    },
    prelude::*,
    sync::Mutex, //
};

use crate::{
    debugfs,
    hw::id,
    pci::{
        Pci,
        PciDev,
        MAX_SEGMENT_SIZE, //
    },
    profile::Chip,
    recovery::{
        Card,
        Reason,
        Supervisor, //
    },
    sys::{
        pci::Binding,
        pci_driver::{
            self,
            ChannelState,
            ErsResult, //
        },
        sleep,
        task, //
    },
};

kernel::pci_device_table!(
    PCI_TABLE,
    Chip,
    [
        (
            DeviceId::from_id(Vendor::MELLANOX, id::MT23108),
            Chip::Tavor
        ),
        (DeviceId::from_id(Vendor::TOPSPIN, id::MT23108), Chip::Tavor),
        (
            DeviceId::from_id(Vendor::MELLANOX, id::MT25208_COMPAT),
            Chip::ArbelCompat
        ),
        (
            DeviceId::from_id(Vendor::TOPSPIN, id::MT25208_COMPAT),
            Chip::ArbelCompat
        ),
        (
            DeviceId::from_id(Vendor::MELLANOX, id::MT25208),
            Chip::Arbel
        ),
        (DeviceId::from_id(Vendor::TOPSPIN, id::MT25208), Chip::Arbel),
        (
            DeviceId::from_id(Vendor::MELLANOX, id::MT25204),
            Chip::Sinai
        ),
        (DeviceId::from_id(Vendor::TOPSPIN, id::MT25204), Chip::Sinai),
        (
            DeviceId::from_id(Vendor::MELLANOX, id::MT25204_OLD),
            Chip::Sinai
        ),
        (
            DeviceId::from_id(Vendor::TOPSPIN, id::MT25204_OLD),
            Chip::Sinai
        ),
    ]
);

pub(crate) struct Driver;

/// What the driver has of a card. The fields are in the order of teardown.
struct Parts<'bound> {
    _sleep: Pin<KBox<sleep::Notifier<'bound>>>,
    supervisor: Supervisor<'bound>,
    _debugfs: debugfs::Folder<'bound>,
}

impl<'bound> Parts<'bound> {
    fn new(pci: Pci<'bound>, chip: Chip) -> Result<Self> {
        // Making a workqueue fails if the caller has been killed, and looks like a lack of memory.
        let supervisor =
            Supervisor::start(pci, chip).map_err(
                |error| {
                    if task::is_killed() {
                        EINTR
                    } else {
                        error
                    }
                },
            )?;

        Ok(Self {
            _sleep: sleep::Notifier::new(pci.function, supervisor.card().clone())?,
            _debugfs: debugfs::folder(supervisor.card()),
            supervisor,
        })
    }
}

/// A bound card.
#[pin_data]
pub(crate) struct BoundCard<'bound> {
    /// Taken by `unbind`. By the time of the drop, the PCI core may have suspended the function and
    /// its bridge, and has given up its IOMMU domain and its interrupt line.
    #[pin]
    parts: Mutex<Option<(Parts<'bound>, Binding<'bound, PciDev<'bound>>)>>,
}

impl BoundCard<'_> {
    fn with_card(&self, action: impl FnOnce(&Card<'_>)) {
        if let Some((parts, _)) = &*self.parts.lock() {
            action(parts.supervisor.card());
        }
    }
}

impl pci::Driver for Driver {
    type IdInfo = Chip;
    type Data<'bound> = BoundCard<'bound>;

    const ID_TABLE: pci::IdTable<Chip> = &PCI_TABLE;

    #[expect(unsafe_code)]
    fn probe<'bound>(
        pdev: &'bound pci::Device<Core<'_>>,
        chip: Option<&'bound Chip>,
    ) -> impl PinInit<BoundCard<'bound>, Error> + 'bound {
        let parts = chip.ok_or(ENODEV).and_then(|&chip| {
            // SAFETY:
            // - Nothing uses the DMA API for a device before its probe.
            // - `Parts` owns whatever is made from the function, and drops before the binding: here
            //   if the probe fails, and otherwise in `unbind`. The driver leaks nothing, and `rdma`
            //   destroys what consumers do. An address handle that they leak is never used again.
            // - The card is told of no memory but that of requests, regions and its own rings, each
            //   behind a guard that takes it back, or cuts the card off, before it may be freed.
            // - A CQE's length is that of what the card has placed, and is passed on as it is.
            // - The card receives from RTR on, and reports a QP's last WQE after its last receive.
            //   `Events` does so in its place only once it is cut off, or has had a second to flush.
            let (binding, pci) = unsafe { Binding::new(pdev, MAX_SEGMENT_SIZE, PciDev::new) }?;
            Ok((Parts::new(pci, chip)?, binding))
        });
        try_pin_init!(BoundCard {
            parts <- new_mutex!(Some(parts?)),
        })
    }

    fn unbind<'bound>(_: &'bound pci::Device<Core<'_>>, this: Pin<&BoundCard<'bound>>) {
        let parts = this.parts.lock().take();
        drop(parts);
    }
}

impl pci_driver::Driver for Driver {
    fn shutdown(this: Pin<&BoundCard<'_>>) {
        this.with_card(|card| card.shut_down());
    }

    /// The card has usually stopped already, in [`sleep::Sleeper::before_sleep`]. It has not if it
    /// was bound since, or if the sleep is a hypervisor's or a jump to another kernel.
    fn pm_prepare(this: Pin<&BoundCard<'_>>) {
        this.with_card(|card| card.stop(Reason::PowerTransition));
    }

    fn pm_complete(this: Pin<&BoundCard<'_>>) {
        this.with_card(|card| card.resume(Reason::PowerTransition));
    }

    fn reset_prepare(this: Pin<&BoundCard<'_>>) {
        this.with_card(|card| card.stop(Reason::Reset));
    }

    fn reset_done(this: Pin<&BoundCard<'_>>) {
        this.with_card(|card| card.resume(Reason::Reset));
    }

    /// Even an error that is not fatal has lost a transaction, which may have been anything. The
    /// driver resets the chip itself, so it asks for no reset of other devices on the bus.
    fn error_detected(this: Pin<&BoundCard<'_>>, state: ChannelState) -> ErsResult {
        match state {
            ChannelState::Normal => {
                this.with_card(|card| card.stop(Reason::BusError));
                ErsResult::CanRecover
            }
            ChannelState::Frozen => {
                this.with_card(|card| card.stop_frozen());
                ErsResult::NeedReset
            }
            // Recovery also fails if a neighbour's driver has no callbacks, and the card then
            // works. One that is really lost never answers, and so is not started.
            ChannelState::PermFailure => {
                this.with_card(|card| {
                    card.stop(Reason::BusError);
                    card.resume(Reason::BusError);
                });
                ErsResult::Disconnect
            }
        }
    }

    /// The restart puts the configuration back.
    fn slot_reset(_: Pin<&BoundCard<'_>>) -> ErsResult {
        ErsResult::Recovered
    }

    fn error_resume(this: Pin<&BoundCard<'_>>) {
        this.with_card(|card| card.resume(Reason::BusError));
    }
}

/// Unregistering removes disks, and so writes to file systems, which must not be frozen yet. It also
/// keeps the card stopped across all three transitions of a hibernation.
impl sleep::Sleeper for Card<'_> {
    fn before_sleep(&self) {
        self.stop(Reason::Sleep);
    }

    fn after_sleep(&self) {
        self.resume(Reason::Sleep);
    }
}
