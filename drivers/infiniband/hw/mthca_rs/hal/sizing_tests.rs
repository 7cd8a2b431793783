// SPDX-License-Identifier: GPL-2.0

//! Tests of the way from the firmware's limits to a profile.

use core::ops::Range;

use kernel::{
    page::PAGE_SIZE,
    prelude::*,
    str::CString, //
};

use crate::{
    hca::numbers::Numbers,
    hw::{
        layout::Layout,
        limits::DeviceLimits, //
    },
    params::Request,
    profile::{
        sizing::Sizing,
        testing::*,
        Chip,
        Limits,
        Profile, //
    },
    sys::random::{
        rounds,
        Random, //
    },
};

const MIB: u64 = 1 << 20;
/// 128 MiB of DDR, less the firmware's 6 MiB.
const DDR: Range<u64> = 0xe000_0000..0xe000_0000 + 122 * MIB;

/// A card of one family.
trait Specimen {
    const CHIP: Chip;
    const SIZING: Sizing;

    fn raw() -> DeviceLimits;
    fn memory(limits: &Limits) -> Range<u64>;

    fn check(raw: &DeviceLimits, request: &Request) -> Result<Limits> {
        Ok(Limits::new(
            &Self::SIZING,
            Self::CHIP,
            raw,
            request,
            UAR_BAR_SIZE,
        )?)
    }

    fn profile(limits: &Limits, request: &Request) -> Result<Profile> {
        let memory = Self::memory(limits);
        Ok(Profile::new(
            &Self::SIZING,
            Self::CHIP,
            limits,
            request,
            memory,
        )?)
    }
}

struct MemFree;

impl Specimen for MemFree {
    const SIZING: Sizing = super::memfree::sizing::SIZING;
    const CHIP: Chip = Chip::Sinai;

    fn raw() -> DeviceLimits {
        sinai()
    }

    fn memory(limits: &Limits) -> Range<u64> {
        0..limits.max_icm_size
    }
}

struct Tavor;

impl Specimen for Tavor {
    const SIZING: Sizing = super::tavor::sizing::SIZING;
    const CHIP: Chip = Chip::ArbelCompat;

    fn raw() -> DeviceLimits {
        arbel_compat()
    }

    fn memory(_: &Limits) -> Range<u64> {
        DDR
    }
}

/// Tells whether the default request, changed by `edit`, is refused with `message`.
fn refused<S: Specimen>(
    raw: &DeviceLimits,
    edit: impl FnOnce(&mut Request),
    message: &str,
) -> Result<bool> {
    let mut request = Request::DEFAULT;
    edit(&mut request);
    let limits = S::check(raw, &request)?;
    let Err(error) = Profile::new(&S::SIZING, S::CHIP, &limits, &request, S::memory(&limits))
    else {
        return Ok(false);
    };
    let text = CString::try_from_fmt(fmt!("{error}"))?;
    Ok(text.to_bytes().starts_with(message.as_bytes()))
}

/// Tells whether each table lies in `memory`, aligned to its size and apart from the others.
fn is_packed(profile: &Profile, memory: &Range<u64>) -> bool {
    let all = profile.regions().map(|(_, r)| r.base..r.base + r.size());
    let tables = || all.iter().filter(|table| !table.is_empty());

    tables().all(|a| {
        let overlaps = tables().filter(|b| a.start < b.end && b.start < a.end);
        let aligned = (a.start - memory.start) % (a.end - a.start) == 0;
        aligned && a.end <= memory.end && overlaps.count() == 1
    })
}

/// Plans a random request for a card with some random limits.
fn draw<S: Specimen>(random: &mut Random) -> Result<(Limits, Profile, Range<u64>)> {
    let mut words = S::raw().to_words();
    for _ in 0..=random.below(8) {
        words[random.below(words.len() as u32) as usize] = random.u32();
    }
    let mut request = Request::DEFAULT;
    let r = &mut request;
    r.log_mtts_per_seg.value = 1 + random.below(5);
    let sizes = [
        &mut r.num_qp,
        &mut r.rdb_per_qp,
        &mut r.num_cq,
        &mut r.num_mcg,
        &mut r.num_mpt,
        &mut r.num_mtt,
        &mut r.num_udav,
    ];
    for _ in 0..=random.below(2) {
        sizes[random.below(7) as usize].value = 1 << random.below(31);
    }

    let limits = S::check(&DeviceLimits::from_words(&words), &request)?;
    let (profile, memory) = (S::profile(&limits, &request)?, S::memory(&limits));
    Ok((limits, profile, memory))
}

#[kunit_tests(mthca_profile)]
mod suite {
    use super::*;

    #[test]
    fn limits_match_the_listings_of_real_cards() -> Result {
        let sinai = MemFree::check(&sinai(), &Request::DEFAULT)?;
        assert_eq!((sinai.max_sg, sinai.max_srq_sge), (27, 27));
        assert_eq!((sinai.max_wqes, sinai.max_cqes), (16384, 131071));
        assert_eq!((sinai.mtts.reserved, sinai.stat_rate_support), (2, 0xf));
        assert_eq!(sinai.page_size_cap, 0xffff_f000);

        let tavor = Tavor::check(&arbel_compat(), &Request::DEFAULT)?;
        assert_eq!((tavor.max_sg, tavor.max_srq_sge), (59, 31));
        assert_eq!((tavor.max_wqes, tavor.max_srq_wqes), (65535, 65535));
        assert_eq!((tavor.mtts.reserved, tavor.stat_rate_support), (16, 0x3));
        Ok(())
    }

    #[test]
    fn unusable_limits_are_refused() {
        let edits: [fn(&mut DeviceLimits); 8] = [
            |raw| raw.ports = 0,
            |raw| raw.ports = 3,
            |raw| raw.log_min_page_size = 255,
            |raw| raw.log_uar_bar_mib = 4,
            |raw| raw.reserved_eqs = 5,
            |raw| raw.qpc_entry_size = 0,
            |raw| raw.cqc_entry_size = 96,
            |raw| raw.max_receive_descriptor_size = 64,
        ];

        for edit in edits {
            let mut raw = sinai();
            edit(&mut raw);
            assert!(MemFree::check(&raw, &Request::DEFAULT).is_err());
        }
    }

    #[test]
    fn reserved_eqs_are_left_alone_as_a_count_and_as_a_logarithm() -> Result {
        for field in 0..5 {
            let raw = DeviceLimits {
                reserved_eqs: field,
                ..sinai()
            };
            let first = MemFree::check(&raw, &Request::DEFAULT)?.reserved_eqs;
            assert!(first >= field.into() && first >= 1 << field);
        }
        Ok(())
    }

    #[test]
    fn low_maxima_refuse_only_what_is_beyond_the_default() -> Result {
        let card = DeviceLimits {
            log_max_qps: 15,
            log_max_cqs: 15,
            ..sinai()
        };
        let more = |request: &mut Request| request.num_qp.value = 1 << 17;

        assert!(!refused::<MemFree>(&card, |_| (), "")?);
        let above = "num_qp=131072 is above this card's maximum of 65536";
        assert!(refused::<MemFree>(&card, more, above)?);
        Ok(())
    }

    #[test]
    fn completion_eq_stays_within_the_limit() -> Result {
        let card = |log_max_eq_size, log_reserved_cqs| DeviceLimits {
            log_max_eq_size,
            log_reserved_cqs,
            ..sinai()
        };
        let cqs = |count| move |request: &mut Request| request.num_cq.value = count;

        let above = "num_cq=524288 is above this card's maximum of 262144";
        assert!(refused::<MemFree>(&card(18, 7), cqs(1 << 19), above)?);
        assert!(!refused::<MemFree>(&card(18, 7), cqs(1 << 18), "")?);
        // With few reserved CQs, the spare entries double the ring.
        assert!(refused::<MemFree>(&card(19, 6), cqs(1 << 19), above)?);
        // The default is known to work, zero is no answer, and Tavor has no such field.
        assert!(!refused::<MemFree>(&card(8, 0), |_| (), "")?);
        assert!(!refused::<MemFree>(&card(0, 7), cqs(1 << 19), "")?);
        let tavor = DeviceLimits {
            log_max_eq_size: 17,
            ..arbel_compat()
        };
        assert!(!refused::<Tavor>(&tavor, cqs(1 << 18), "")?);
        Ok(())
    }

    #[test]
    fn sinai_tables_go_largest_first() -> Result {
        let mut request = Request::DEFAULT;
        let mut limits = MemFree::check(&sinai(), &request)?;
        limits.uars.max = 2048;
        let profile = MemFree::profile(&limits, &request)?;

        // No table takes less than a page: not the SRQs, the UARs' scratch space, the EQs, nor the
        // three that are empty.
        let small = PAGE_SIZE.max(32 << 10) + PAGE_SIZE.max(64 << 10) + 4 * PAGE_SIZE;
        assert_eq!(profile.size, 618 * MIB + small as u64);
        assert_eq!(profile.uar_contexts.base, 0);
        assert_eq!(profile.mtts.base, 512 * MIB);
        assert_eq!(profile.qps.base, 576 * MIB);
        // Tables of equal size keep their order.
        assert_eq!(profile.rdbs.base, 592 * MIB);
        assert_eq!(profile.mpts.base, 600 * MIB);
        assert_eq!(profile.rdb_address(0x31_0405), (592 << 20) + 0x405 * 128);
        assert!(profile.sinai_key_rule);

        request.num_mpt.value = 1 << 24;
        limits.mpts.max = 1 << 24;
        assert!(!MemFree::profile(&limits, &request)?.sinai_key_rule);
        Ok(())
    }

    #[test]
    fn tavor_tables_fill_the_ddr_from_its_start() -> Result {
        let limits = Tavor::check(&arbel_compat(), &Request::DEFAULT)?;
        let profile = Tavor::profile(&limits, &Request::DEFAULT)?;

        assert_eq!(profile.size / MIB, 105);
        assert_eq!(profile.mtts.base, DDR.start);
        assert_eq!(profile.avs.base, DDR.start + 104 * MIB);
        assert_eq!(profile.uar_contexts.size(), 0);
        assert!(is_packed(&profile, &DDR) && !profile.sinai_key_rule);
        Ok(())
    }

    #[test]
    fn refusal_names_the_parameter_and_the_limit() -> Result {
        let below = "num_qp=1024 is below this card's minimum of 2048";
        assert!(refused::<MemFree>(
            &sinai(),
            |r| r.num_qp.value = 1024,
            below
        )?);
        let above = "num_cq=33554432 is above this card's maximum of 16777216";
        assert!(refused::<MemFree>(
            &sinai(),
            |r| r.num_cq.value = 1 << 25,
            above
        )?);
        let segment = "log_mtts_per_seg=2 is below this card's minimum of 3";
        assert!(refused::<Tavor>(
            &arbel_compat(),
            |r| r.log_mtts_per_seg.value = 2,
            segment
        )?);
        assert!(!refused::<MemFree>(
            &sinai(),
            |r| r.log_mtts_per_seg.value = 2,
            ""
        )?);
        let room = "num_qp=1048576 makes the profile need";
        assert!(refused::<Tavor>(
            &arbel_compat(),
            |r| r.num_qp.value = 1 << 20,
            room
        )?);
        Ok(())
    }

    #[test]
    fn any_limits_and_requests_are_refused_or_packed() -> Result {
        let mut random = Random::new(1);
        let mut accepted = 0;

        for _ in 0..rounds(1000) {
            let draw = [draw::<MemFree>, draw::<Tavor>][usize::from(random.bool())];
            let Ok((limits, profile, memory)) = draw(&mut random) else {
                continue;
            };

            assert!(is_packed(&profile, &memory));
            assert!(limits.max_sg > 0 && limits.max_srq_sge > 0);
            assert!(Numbers::new(&limits, &profile).is_ok());
            accepted += 1;
        }
        assert!(accepted > 50);
        Ok(())
    }
}
