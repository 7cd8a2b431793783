// SPDX-License-Identifier: GPL-2.0

//! Resets of a pretended Tavor, with its bridge, and of a PCI Express card.

use core::cell::Cell;

use super::*;

const FUNCTION: usize = 0;
const BRIDGE: usize = 1;
const COMMAND: usize = 1;
const BUS_NUMBERS: usize = 6;

/// Returns a space as the BIOS left it, with every word different.
fn configured(index: usize) -> [u32; 64] {
    core::array::from_fn(|word| (0x5a44_0000 + (index << 17) + word * 0x101) as u32)
}

/// A chip with two configuration spaces. The function is out of reach until the bridge, if it is
/// used, has its bus numbers.
struct Chip {
    spaces: [[Cell<u32>; 64]; 2],
    bridged: bool,
    /// Milliseconds since the reset, if there was one.
    since_reset: Cell<Option<i64>>,
    /// How many of those the chip needs to come back.
    downtime: i64,
    /// Accesses until one fails.
    good_accesses: Cell<usize>,
    /// Whether the driver did something that real hardware would punish.
    abused: Cell<bool>,
}

impl Chip {
    fn new(bridged: bool, downtime: i64) -> Self {
        Self {
            spaces: [FUNCTION, BRIDGE].map(|index| configured(index).map(Cell::new)),
            bridged,
            since_reset: Cell::new(None),
            downtime,
            good_accesses: Cell::new(usize::MAX),
            abused: Cell::new(false),
        }
    }

    fn space(&self, index: usize, capability: Option<(Capability, u32)>) -> FakeSpace<'_> {
        FakeSpace {
            chip: self,
            index,
            capability,
        }
    }

    fn reset_tavor(&self) -> Result<(), Failure> {
        let pci_x = Some((Capability::PciX, 0x70));
        let bridge = self.space(BRIDGE, pci_x);
        run(
            &self.space(FUNCTION, pci_x),
            self.bridged.then_some(&bridge),
            self,
        )
    }

    /// Tells whether a space holds its header and the `others` of its first words, and no more.
    fn restored(&self, index: usize, others: &[(usize, u32)]) -> bool {
        let original = configured(index);
        let mut expected = [0; 64];
        expected[..16].copy_from_slice(&original[..16]);
        for &(offset, mask) in others {
            expected[offset / 4] = original[offset / 4] & mask;
        }
        self.spaces[index].iter().map(Cell::get).eq(expected)
    }
}

impl Trigger for Chip {
    fn pull(&self) {
        for space in &self.spaces {
            space[1..].iter().for_each(|word| word.set(0));
        }
        self.since_reset.set(Some(0));
    }

    fn sleep(&self, time: Delta) {
        let since = self.since_reset.get();
        self.since_reset.set(since.map(|ms| ms + time.as_millis()));
    }
}

struct FakeSpace<'a> {
    chip: &'a Chip,
    index: usize,
    capability: Option<(Capability, u32)>,
}

impl FakeSpace<'_> {
    /// Returns whether anything answers at `offset`.
    fn access(&self, offset: u32) -> Result<bool> {
        let chip = self.chip;
        let left = chip.good_accesses.get().checked_sub(1).ok_or(ENODEV)?;
        chip.good_accesses.set(left);
        let since = chip.since_reset.get().unwrap_or(i64::MAX);
        if since < 1000 || matches!(offset, 0x58 | 0x5c) {
            chip.abused.set(true);
        }
        let behind_bridge = chip.bridged && self.index == FUNCTION;
        let routed = !behind_bridge || chip.spaces[BRIDGE][BUS_NUMBERS].get() != 0;
        Ok(since >= chip.downtime && routed)
    }
}

impl Space for FakeSpace<'_> {
    fn read(&self, offset: u32) -> Result<u32> {
        Ok(match self.access(offset)? {
            true => self.chip.spaces[self.index][offset as usize / 4].get(),
            false => u32::MAX,
        })
    }

    fn write(&self, offset: u32, value: u32) -> Result {
        if self.access(offset)? {
            let space = &self.chip.spaces[self.index];
            if space[COMMAND].get() != 0 {
                self.chip.abused.set(true);
            }
            space[offset as usize / 4].set(value);
        }
        Ok(())
    }

    fn write16(&self, offset: u32, value: u16) -> Result {
        self.write(offset, value.into())
    }

    fn find(&self, capability: Capability) -> Option<u32> {
        let (kind, offset) = self.capability?;
        (kind == capability).then_some(offset)
    }
}

#[kunit_tests(mthca_reset)]
mod suite {
    use super::*;

    #[test]
    fn tavor_and_its_bridge_are_restored() {
        let chip = Chip::new(true, 1250);
        assert_eq!(chip.reset_tavor(), Ok(()));
        assert!(chip.restored(BRIDGE, &[(0x78, u32::MAX), (0x7c, u32::MAX)]));
        assert!(chip.restored(FUNCTION, &[(0x70, u32::MAX)]));
        assert!(!chip.abused.get());
    }

    #[test]
    fn only_a_chip_that_has_lost_its_settings_is_repaired() -> Result {
        const DECODING: u32 = 0x102;
        const MASTERING: u32 = 0x106;
        const TUNED: usize = 0x70 / 4;

        let chip = Chip::new(true, 0);
        let [function, bridge] = [FUNCTION, BRIDGE].map(|index| {
            chip.spaces[index][COMMAND].set(MASTERING);
            chip.space(index, Some((Capability::PciX, 0x70)))
        });
        let settings = Settings::read(&function, Some(&bridge)).map_err(|_| EIO)?;
        let settings = settings.without_bus_mastering();
        let repair = || settings.apply(&function, Some(&bridge), Backup::restore_if_wiped);

        chip.spaces[FUNCTION][TUNED].set(7);
        repair()?;
        assert_eq!(chip.spaces[FUNCTION][TUNED].get(), 7);

        chip.pull();
        chip.sleep(QUIET_TIME);
        repair()?;
        let commands = [FUNCTION, BRIDGE]
            .map(|index| chip.spaces[index][COMMAND].replace(configured(index)[COMMAND]));
        assert_eq!(commands, [DECODING, MASTERING]);
        assert!(chip.restored(BRIDGE, &[(0x78, u32::MAX), (0x7c, u32::MAX)]));
        assert!(chip.restored(FUNCTION, &[(0x70, u32::MAX)]));
        assert!(!chip.abused.get());
        Ok(())
    }

    #[test]
    fn tavor_needs_no_bridge() {
        let chip = Chip::new(false, 0);
        assert_eq!(chip.reset_tavor(), Ok(()));
        assert!(chip.restored(FUNCTION, &[(0x70, u32::MAX)]));
        assert_eq!(chip.since_reset.get(), Some(1000));
    }

    #[test]
    fn express_controls_are_restored_without_their_status() {
        let chip = Chip::new(false, 1000);
        let function = chip.space(FUNCTION, Some((Capability::Express, 0x60)));
        assert_eq!(run(&function, None, &chip), Ok(()));
        assert!(chip.restored(FUNCTION, &[(0x68, 0xffff), (0x70, 0xffff)]));
        assert!(!chip.abused.get());
    }

    #[test]
    fn chip_is_left_alone_unless_it_can_be_restored() {
        let chip = Chip::new(true, 0);
        let (function, bridge) = (chip.space(FUNCTION, None), chip.space(BRIDGE, None));
        assert_eq!(
            run(&function, Some(&bridge), &chip),
            Err(Failure::BridgeWithoutPciX)
        );

        chip.spaces[FUNCTION][0].set(u32::MAX);
        assert_eq!(chip.reset_tavor(), Err(Failure::Save));
        assert_eq!(chip.since_reset.get(), None);
    }

    #[test]
    fn chip_that_stays_away_is_given_up() {
        let chip = Chip::new(true, 60_000);
        assert_eq!(chip.reset_tavor(), Err(Failure::NoReturn));
        assert_eq!(chip.since_reset.get(), Some(11_000));
    }

    #[test]
    fn every_failed_access_fails_the_reset() {
        let chip = Chip::new(true, 0);
        assert_eq!(chip.reset_tavor(), Ok(()));
        let accesses = usize::MAX - chip.good_accesses.get();
        assert!(accesses > 64);

        for good in 0..accesses {
            let chip = Chip::new(true, 0);
            chip.good_accesses.set(good);
            assert!(chip.reset_tavor().is_err());
        }
    }
}
