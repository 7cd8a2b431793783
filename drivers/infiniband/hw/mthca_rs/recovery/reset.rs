// SPDX-License-Identifier: GPL-2.0

//! Resets the chip, and puts back the PCI configuration that the reset wipes.
//!
//! A Tavor card carries a PCI-X bridge in the same chip. No driver is bound to that, and it loses
//! its configuration too.

#[cfg(mthca_kunit)]
mod tests;

use kernel::{
    bindings,
    prelude::*,
    time::{
        delay::fsleep,
        Delta, //
    },
};

use crate::{
    hw::{
        id,
        regs, //
    },
    pci::Pci,
    sys::{
        config::{
            Capability,
            Config, //
        },
        mmio::Register, //
    },
};

/// The chip must be left alone for this long after a reset.
const QUIET_TIME: Delta = Delta::from_secs(1);
/// After that it has ten seconds to reappear.
const LOOKS: u32 = 100;
const LOOK_INTERVAL: Delta = Delta::from_millis(100);

/// A bridge's split transaction controls, from its PCI-X capability.
const UPSTREAM_SPLIT_CONTROL: u32 = 0x8;
const DOWNSTREAM_SPLIT_CONTROL: u32 = 0xc;

/// The read request size that `tune_pci` asks for, the largest that PCI Express has.
const LARGEST_READ_REQUEST: u16 = 4096;

/// A configuration space.
trait Space {
    fn read(&self, offset: u32) -> Result<u32>;
    fn write(&self, offset: u32, value: u32) -> Result;
    fn write16(&self, offset: u32, value: u16) -> Result;
    fn find(&self, capability: Capability) -> Option<u32>;
}

impl Space for Config {
    #[inline]
    fn read(&self, offset: u32) -> Result<u32> {
        Config::read(self, offset)
    }

    #[inline]
    fn write(&self, offset: u32, value: u32) -> Result {
        Config::write(self, offset, value)
    }

    #[inline]
    fn write16(&self, offset: u32, value: u16) -> Result {
        Config::write16(self, offset, value)
    }

    #[inline]
    fn find(&self, capability: Capability) -> Option<u32> {
        Config::find(self, capability)
    }
}

/// The rest of what a reset needs.
trait Trigger {
    /// Starts the reset.
    fn pull(&self);
    fn sleep(&self, time: Delta);
}

impl Trigger for Register<'_> {
    #[inline]
    fn pull(&self) {
        self.write(regs::RESET::from_raw(0).with_request(true).into());
    }

    #[inline]
    fn sleep(&self, time: Delta) {
        fsleep(time);
    }
}

/// The step at which a reset failed.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Failure {
    Save,
    BridgeWithoutPciX,
    NoReturn,
    Restore,
}

impl Failure {
    fn report(self, pci: Pci<'_>) -> Error {
        let reason = match self {
            Self::Save => "its PCI configuration cannot be read",
            Self::BridgeWithoutPciX => "its bridge has no PCI-X capability",
            Self::NoReturn => "it did not come back",
            Self::Restore => "its PCI configuration cannot be restored",
        };
        dev_err!(pci.dev(), "cannot reset the card: {}\n", reason);
        ENODEV
    }
}

/// A register to be put back.
#[derive(Clone, Copy)]
enum Saved {
    Word(u32, u32),
    /// A control register whose neighbour is a status register, which must not be written.
    Half(u32, u16),
}

/// Words in the standard header.
const HEADER_WORDS: usize = bindings::PCI_STD_HEADER_SIZEOF as usize / size_of::<u32>();

/// What is put back in one configuration space. Nothing else is read, since the registers at 0x58
/// and 0x5c are a gateway into the chip.
struct Backup {
    capabilities: [Option<Saved>; 3],
    header: [u32; HEADER_WORDS],
}

impl Backup {
    fn header(space: &impl Space) -> Result<Self> {
        let mut header = [0; HEADER_WORDS];
        for (offset, word) in (0..).step_by(size_of::<u32>()).zip(&mut header) {
            *word = space.read(offset)?;
        }
        if header[0] == regs::NO_ANSWER {
            return Err(ENODEV);
        }
        Ok(Self {
            capabilities: [None; 3],
            header,
        })
    }

    fn function(space: &impl Space) -> Result<Self> {
        let word = |at| space.read(at).map(|value| Saved::Word(at, value));
        // CAST: The control register is the low half of its word.
        let half = |at| space.read(at).map(|value| Saved::Half(at, value as u16));
        let express = space.find(Capability::Express);
        let express_control = |register| express.map(|at| half(at + register)).transpose();
        Ok(Self {
            capabilities: [
                space.find(Capability::PciX).map(word).transpose()?,
                express_control(bindings::PCI_EXP_DEVCTL)?,
                express_control(bindings::PCI_EXP_LNKCTL)?,
            ],
            ..Self::header(space)?
        })
    }

    fn bridge(space: &impl Space) -> Result<Self, Failure> {
        let mut backup = Self::header(space).map_err(|_| Failure::Save)?;
        let pci_x = space.find(Capability::PciX);
        let pci_x = pci_x.ok_or(Failure::BridgeWithoutPciX)?;
        let controls = [UPSTREAM_SPLIT_CONTROL, DOWNSTREAM_SPLIT_CONTROL];
        for (saved, register) in backup.capabilities.iter_mut().zip(controls) {
            let value = space.read(pci_x + register).map_err(|_| Failure::Save)?;
            *saved = Some(Saved::Word(pci_x + register, value));
        }
        Ok(backup)
    }

    /// The command register comes last, as it switches on the decoding of what the others hold.
    fn restore(&self, space: &impl Space) -> Result {
        for saved in self.capabilities.into_iter().flatten() {
            match saved {
                Saved::Word(offset, value) => space.write(offset, value),
                Saved::Half(offset, value) => space.write16(offset, value),
            }?;
        }
        for command in [false, true] {
            (0..)
                .step_by(size_of::<u32>())
                .zip(self.header)
                .filter(|&(offset, _)| (offset == bindings::PCI_COMMAND) == command)
                .try_for_each(|(offset, value)| space.write(offset, value))?;
        }
        Ok(())
    }

    /// A space that decodes memory is left as it is: the administrator may have tuned it.
    fn restore_if_wiped(&self, space: &impl Space) -> Result {
        if space.read(bindings::PCI_COMMAND)? & bindings::PCI_COMMAND_MEMORY == 0 {
            self.restore(space)?;
        }
        Ok(())
    }
}

/// The PCI configuration of a chip at one moment.
pub(crate) struct Settings {
    function: Backup,
    bridge: Option<Backup>,
}

impl Settings {
    /// Reads the configuration of a card that is being bound.
    pub(crate) fn save(pci: Pci<'_>) -> Result<Self> {
        let settings = Self::read(&pci.config(), internal_bridge(pci).as_ref());
        Ok(settings
            .map_err(|failure| failure.report(pci))?
            .without_bus_mastering())
    }

    /// The first word of the function's space, with its vendor and its device.
    pub(crate) fn id(&self) -> u32 {
        self.function.header[0]
    }

    /// Puts the configuration back if the chip has lost it, as it does when its link drops. Until
    /// then not even the reset register can be reached.
    pub(crate) fn repair(&self, pci: Pci<'_>) {
        // What cannot be reached now fails the reset, which says so.
        let _ = self.apply(
            &pci.config(),
            internal_bridge(pci).as_ref(),
            Backup::restore_if_wiped,
        );
    }

    fn read<S: Space>(function: &S, bridge: Option<&S>) -> Result<Self, Failure> {
        Ok(Self {
            function: Backup::function(function).map_err(|_| Failure::Save)?,
            bridge: bridge.map(Backup::bridge).transpose()?,
        })
    }

    /// A chip that is repaired has not been reset yet, and may still know memory that was freed.
    fn without_bus_mastering(mut self) -> Self {
        const COMMAND_WORD: usize = bindings::PCI_COMMAND as usize / size_of::<u32>();
        self.function.header[COMMAND_WORD] &= !bindings::PCI_COMMAND_MASTER;
        self
    }

    /// Nothing behind a bridge can be reached until that has its bus numbers again.
    fn apply<S: Space>(
        &self,
        function: &S,
        bridge: Option<&S>,
        restore: impl Fn(&Backup, &S) -> Result,
    ) -> Result {
        if let Some((backup, bridge)) = self.bridge.as_ref().zip(bridge) {
            restore(backup, bridge)?;
        }
        restore(&self.function, function)
    }
}

fn await_return(space: &impl Space, trigger: &impl Trigger) -> Result {
    for _ in 0..LOOKS {
        if space.read(bindings::PCI_VENDOR_ID)? != regs::NO_ANSWER {
            return Ok(());
        }
        trigger.sleep(LOOK_INTERVAL);
    }
    Err(ENODEV)
}

fn run<S: Space>(function: &S, bridge: Option<&S>, trigger: &impl Trigger) -> Result<(), Failure> {
    let settings = Settings::read(function, bridge)?;

    trigger.pull();
    trigger.sleep(QUIET_TIME);
    await_return(bridge.unwrap_or(function), trigger).map_err(|_| Failure::NoReturn)?;

    settings
        .apply(function, bridge, Backup::restore)
        .map_err(|_| Failure::Restore)
}

fn is_tavor(pci: Pci<'_>) -> bool {
    u32::from(pci.pci().device_id()) == id::MT23108
}

/// Returns the bridge inside a Tavor chip, which some boards switch off.
fn internal_bridge(pci: Pci<'_>) -> Option<Config> {
    if !is_tavor(pci) {
        return None;
    }
    pci.config().parent_bridge().filter(|bridge| {
        bridge.pci().vendor_id() == pci.pci().vendor_id()
            && u32::from(bridge.pci().device_id()) == id::MT23108_BRIDGE
    })
}

/// Resets the card, which takes a second.
pub(crate) fn reset(pci: Pci<'_>) -> Result {
    let bridge = internal_bridge(pci);
    if bridge.is_none() && is_tavor(pci) {
        dev_warn!(
            pci.dev(),
            "no bridge found; assuming that the card has none\n"
        );
    }
    let register = pci.register::<regs::RESET>()?;
    run(&pci.config(), bridge.as_ref(), &register).map_err(|failure| failure.report(pci))
}

/// Lets the card read host memory in the largest pieces that its bus allows. `express` tells which
/// bus that is expected to be.
pub(crate) fn tune(pci: Pci<'_>, express: bool) -> Result {
    let (config, dev) = (pci.config(), pci.dev());

    if config.find(Capability::PciX).is_some() {
        config.maximise_read_byte_count().map_err(|_| {
            dev_err!(dev, "tune_pci: cannot set the PCI-X read byte count\n");
            ENODEV
        })?;
    } else if !express {
        dev_info!(dev, "tune_pci: no PCI-X capability to tune\n");
    }

    if config.find(Capability::Express).is_some() {
        config
            .set_read_request_size(LARGEST_READ_REQUEST)
            .inspect_err(|_| dev_err!(dev, "tune_pci: cannot set the read request size\n"))?;
    } else if express {
        dev_info!(dev, "tune_pci: no PCI Express capability to tune\n");
    }
    Ok(())
}
