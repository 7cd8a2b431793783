// SPDX-License-Identifier: GPL-2.0

//! Module parameters: `ib_mthca`'s, with their defaults and permissions, and two of our own that
//! ask more of a card than it does.

use core::ops::RangeInclusive;

use kernel::prelude::*;

use crate::sys::param::{
    int_param,
    Param, //
};

int_param!(
    pub(crate) CATAS_RESET_DISABLE,
    "catas_reset_disable",
    0,
    Writable,
    "leave a card alone after a fatal error, rather than reset it, if nonzero",
);
int_param!(pub(crate) DEBUG_LEVEL, "debug_level", 0, Writable, "Enable debug tracing if > 0");
int_param!(
    pub(crate) FW_CMD_DOORBELL,
    "fw_cmd_doorbell",
    0,
    Writable,
    "post FW commands through doorbell page if nonzero (and supported by FW)",
);
int_param!(pub(crate) MSI_X, "msi_x", 1, ReadOnly, "try MSI-X before INTx if nonzero");
int_param!(
    pub(crate) TUNE_PCI,
    "tune_pci",
    0,
    ReadOnly,
    "raise the PCI read size above the BIOS's setting if nonzero",
);
int_param!(
    pub(crate) LARGE_PAGES,
    "large_pages",
    0,
    Writable,
    "register contiguous user memory in pages of up to 2 GiB if nonzero",
);

/// A size, with the name of the parameter that gave it.
#[derive(Clone, Copy)]
pub(crate) struct Setting {
    pub(crate) name: &'static str,
    pub(crate) value: u32,
}

impl Setting {
    fn read(self, param: &Param) -> Self {
        Self {
            value: param.get().unsigned_abs(),
            ..self
        }
    }
}

/// Declares the parameters that size the card's tables, and the [`Request`] that gathers them.
macro_rules! profile_params {
    ($($field:ident: $item:ident($name:literal) = $default:expr, $about:literal;)*) => {
        $(int_param!($item, $name, $default, ReadOnly, $about);)*

        /// What the administrator asks a card to hold.
        #[derive(Clone, Copy)]
        pub(crate) struct Request {
            $(#[doc = $about] pub(crate) $field: Setting,)*
        }

        impl Request {
            pub(crate) const DEFAULT: Self = Self {
                $($field: Setting { name: $name, value: $default },)*
            };

            /// The parameters' values, which [`correct`] has made valid.
            pub(crate) fn current() -> Self {
                Self {
                    $($field: Self::DEFAULT.$field.read(&$item),)*
                }
            }
        }
    };
}

profile_params! {
    num_qp: NUM_QP("num_qp") = 1 << 16, "QPs on each card";
    rdb_per_qp: RDB_PER_QP("rdb_per_qp") = 4, "incoming RDMA reads and atomics on each QP";
    num_cq: NUM_CQ("num_cq") = 1 << 16, "CQs on each card";
    num_mcg: NUM_MCG("num_mcg") = 1 << 13, "multicast groups on each card";
    num_mpt: NUM_MPT("num_mpt") = 1 << 17, "memory regions on each card";
    num_mtt: NUM_MTT("num_mtt") = 1 << 20, "memory translation segments on each card";
    num_udav: NUM_UDAV("num_udav") = 1 << 15, "address vectors in the memory of a Tavor card";
    fmr_reserved_mtts: FMR_RESERVED_MTTS("fmr_reserved_mtts") = 1 << 18,
        "accepted for compatibility; has no effect on a 64-bit kernel";
    log_mtts_per_seg: LOG_MTTS_PER_SEG("log_mtts_per_seg") = 3,
        "log2 of the pages in a memory translation segment (1-5)";
    num_comp_vectors: NUM_COMP_VECTORS("num_comp_vectors") = 1,
        "completion interrupts on each card, spread over the CPUs";
}

const LOG_MTTS_PER_SEG_RANGE: RangeInclusive<i32> = 1..=5;

/// Rounds a table size up to a power of two, or down to the largest one that a parameter can hold.
fn table_size(given: i32, default: u32) -> u32 {
    const LARGEST: u32 = 1 << i32::MAX.ilog2();

    match u32::try_from(given) {
        Ok(0) | Err(_) => default,
        Ok(size) => size.min(LARGEST).next_power_of_two(),
    }
}

/// Gives `param` the value of `valid`, and says so if that is a change.
fn replace(param: &Param, name: &str, valid: u32) {
    let given = param.get();
    // CAST: No valid value is above 2^30.
    let valid = valid as i32;
    if given != valid {
        pr_warn!("Invalid value {given} for {name} in module parameter.\n");
        pr_warn!("Corrected {name} to {valid}.\n");
        param.set(valid);
    }
}

/// Makes the parameters valid for some card, so that sysfs shows the values in use.
///
/// Whether a particular card can hold them is decided when it is probed.
pub(crate) fn correct() {
    let default = Request::DEFAULT;

    for (param, Setting { name, value }) in [
        (&NUM_QP, default.num_qp),
        (&RDB_PER_QP, default.rdb_per_qp),
        (&NUM_CQ, default.num_cq),
        (&NUM_MCG, default.num_mcg),
        (&NUM_MPT, default.num_mpt),
        (&NUM_MTT, default.num_mtt),
        (&NUM_UDAV, default.num_udav),
        (&FMR_RESERVED_MTTS, default.fmr_reserved_mtts),
    ] {
        replace(param, name, table_size(param.get(), value));
    }

    let Request {
        num_mtt,
        fmr_reserved_mtts: reserved,
        ..
    } = Request::current();
    if reserved.value >= num_mtt.value {
        pr_warn!("{} must be below {}.\n", reserved.name, num_mtt.name);
        replace(&FMR_RESERVED_MTTS, reserved.name, num_mtt.value / 2);
    }

    if !LOG_MTTS_PER_SEG_RANGE.contains(&LOG_MTTS_PER_SEG.get()) {
        let Setting { name, value } = default.log_mtts_per_seg;
        replace(&LOG_MTTS_PER_SEG, name, value);
    }

    if NUM_COMP_VECTORS.get() <= 0 {
        let Setting { name, value } = default.num_comp_vectors;
        replace(&NUM_COMP_VECTORS, name, value);
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_params)]
mod tests {
    use super::*;
    use crate::sys::random::{
        rounds,
        Random, //
    };

    #[test]
    fn table_sizes_become_powers_of_two() {
        assert_eq!(table_size(i32::MIN, 64), 64);
        assert_eq!(table_size(0, 64), 64);
        assert_eq!(table_size(1, 64), 1);
        assert_eq!(table_size(1000, 64), 1024);
        assert_eq!(table_size(1024, 64), 1024);
        assert_eq!(table_size(i32::MAX, 64), 1 << 30);
    }

    #[test]
    fn any_table_size_is_the_nearest_that_a_parameter_holds() {
        let mut random = Random::new(1);
        for _ in 0..rounds(500) {
            let given = random.u32() as i32 >> random.below(32);
            let size = table_size(given, 64) as i32;
            assert!(size > 0 && size.count_ones() == 1);
            assert!(given <= 0 || size / 2 < given && (given <= size || size == 1 << 30));
        }
    }
}
