// SPDX-License-Identifier: GPL-2.0

//! Giving a card the values of a real one, from a hardware report.

mod text;

use std::ops::RangeInclusive;

use anyhow::{ensure, Result};

use self::text::{Transcript, COMMANDS};
use crate::{
    answers::Answers,
    layout::{
        cqc, eqc, mpt, mtt, qpc, query_adapter, query_ddr, query_dev_lim, query_fw, tavor_srqc,
        Field,
    },
    registers,
    variant::{Chip, Variant, Version, MIB, PAGE, REGISTERS_SIZE},
};

const FW: &str = COMMANDS[0];
const LIMITS: &str = COMMANDS[1];
const ADAPTER: &str = COMMANDS[2];
const DDR: &str = COMMANDS[3];

/// The most that fits a BAR of the model.
const LARGEST_DDR: u64 = 2048 * MIB;

/// The cards of a hardware report.
#[derive(Debug)]
pub struct Recording(Vec<Transcript>);

impl Recording {
    /// Reads a report. `file` is its name, for messages.
    pub fn parse(file: &str, text: &str) -> Result<Self> {
        let cards = text::parse(file, text)?;
        ensure!(
            !cards.is_empty(),
            "{file}: no line starts with `answer PCI-ADDRESS QUERY_FW`; a report is plain text in \
             UTF-8, and an archive must be unpacked first"
        );
        Ok(Self(cards))
    }

    /// Makes the model's card `index` like the report's, or like its only one.
    pub fn apply(&self, index: usize, variant: &mut Variant) -> Result<()> {
        let card = self.0.get(index).unwrap_or(&self.0[0]);
        let mut answers = Answers {
            firmware: card.answer(FW)?,
            limits: card.answer(LIMITS)?,
            adapter: card.answer(ADAPTER)?,
            ddr: variant.answers.ddr,
        };
        let version = [
            query_fw::FW_REV_MAJOR,
            query_fw::FW_REV_MINOR,
            query_fw::FW_REV_SUBMINOR,
        ];
        let [major, minor, subminor] = version.map(|field| field.get(&answers.firmware) as u16);
        check_kind(card, variant.chip, major)?;
        variant.firmware = Version(major, minor, subminor);
        if !variant.memfree() {
            answers.ddr = card.answer(DDR)?;
            variant.revision = query_adapter::REVISION_ID.get(&answers.adapter) as u8;
        }
        (variant.answers, variant.replayed) = (answers, true);
        check_limits(card, variant)?;
        variant.ports = variant.limit(query_dev_lim::NUM_PORTS) as u8;
        if variant.bar_sizes[1] != 0 {
            variant.bar_sizes[1] = variant.uars_size();
        }
        if !variant.memfree() {
            place_ddr(card, variant)?;
        }
        place_registers(card, variant)
    }
}

/// Each kind of card has a series of firmware of its own, but for the earliest Tavors.
fn check_kind(card: &Transcript, chip: Chip, major: u16) -> Result<()> {
    let (found, name) = match major {
        0 | 1 if !card.has(DDR) => (Chip::Sinai, "sinai"),
        0..=3 => (Chip::Tavor, "tavor"),
        4 => (Chip::ArbelCompat, "arbel-compat"),
        5 => (Chip::Arbel, "arbel"),
        _ => return Err(card.complain(FW, 0, format!("no card has firmware {major}.x"))),
    };
    let text = format!("this card, with firmware {major}.x, needs `--card {name}`");
    ensure!(found == chip, card.complain(FW, 0, text));
    Ok(())
}

fn check_limits(card: &Transcript, variant: &Variant) -> Result<()> {
    use query_dev_lim::*;

    let refuse = |command, field: Field, what: &str, value, wanted: String| {
        let text = format!("{what} is {value}, and the model needs {wanted}");
        card.complain(command, field.offset(), text)
    };
    let within = |command, answer: &[u8], field: Field, what, range: RangeInclusive<u32>| {
        let (value, wanted) = (
            field.get(answer),
            format!("{} to {}", range.start(), range.end()),
        );
        ensure!(
            range.contains(&value),
            refuse(command, field, what, value, wanted)
        );
        Ok(())
    };
    let Answers {
        firmware, limits, ..
    } = &variant.answers;
    within(
        FW,
        firmware,
        query_fw::LOG_MAX_OUTSTANDING_CMD,
        "log_max_outstanding_cmd",
        0..=16,
    )?;
    for (field, what, range) in [
        (NUM_PORTS, "num_ports", 1..=2),
        (MAX_VL, "max_vl", 1..=5),
        (MAX_MTU, "max_mtu", 1..=5),
        (MAX_PORT_WIDTH, "max_port_width", 1..=15),
        (LOG_MAX_GID, "log_max_gid", 0..=7),
        (LOG_MAX_PKEY, "log_max_pkey", 0..=7),
        (LOG_MAX_EQ, "log_max_eq", 1..=6),
        (LOG_MAX_QP_SZ, "log_max_qp_sz", 1..=24),
        (LOG_MAX_CQ_SZ, "log_max_cq_sz", 1..=24),
        (UAR_SZ, "uar_sz", 0..=8),
    ] {
        within(LIMITS, limits, field, what, range)?;
    }
    let page = PAGE as usize;
    for (field, what, sizes, used) in [
        (QPC_ENTRY_SZ, "qpc_entry_sz", qpc::SIZE..=page, true),
        (EQPC_ENTRY_SZ, "eqpc_entry_sz", 1..=page, true),
        (CQC_ENTRY_SZ, "cqc_entry_sz", cqc::SIZE..=page, true),
        (EQC_ENTRY_SZ, "eqc_entry_sz", eqc::SIZE..=page, true),
        (UAR_SCRATCH_ENTRY_SZ, "uar_scratch_entry_sz", 1..=page, true),
        (
            SRQ_ENTRY_SZ,
            "srq_entry_sz",
            tavor_srqc::SIZE..=page,
            variant.has_srq(),
        ),
        (
            MPT_ENTRY_SZ,
            "mpt_entry_sz",
            mpt::SIZE..=page,
            variant.memfree(),
        ),
        (
            MTT_ENTRY_SZ,
            "mtt_entry_sz",
            mtt::SIZE..=mtt::SIZE,
            variant.memfree(),
        ),
    ] {
        let size = variant.limit(field);
        let fits = size.is_power_of_two() && sizes.contains(&(size as usize));
        let wanted = format!("a power of two from {} to {}", sizes.start(), sizes.end());
        ensure!(fits || !used, refuse(LIMITS, field, what, size, wanted));
    }
    Ok(())
}

/// The DDR keeps its size, and the firmware its place in it.
fn place_ddr(card: &Transcript, variant: &mut Variant) -> Result<()> {
    let Answers { firmware, ddr, .. } = &mut variant.answers;
    let (first, last) = (
        query_ddr::START_ADR.get64(ddr),
        query_ddr::END_ADR.get64(ddr),
    );
    let text = format!("{first:#x} to {last:#x} is not a range of up to 2 GiB");
    ensure!(
        first < last && last - first < LARGEST_DDR,
        card.complain(DDR, 0, text)
    );
    (variant.ddr, variant.ddr_hidden) = (last - first + 1, query_ddr::DH.is_set(ddr));
    for field in [query_fw::FW_BASE_ADDR, query_fw::FW_END_ADDR] {
        let address = field.get64(firmware);
        let text = format!("the firmware at {address:#x} is outside the DDR");
        ensure!(
            (first..=last).contains(&address),
            card.complain(FW, field.offset(), text)
        );
        field.set(firmware, last - address);
    }
    Ok(())
}

/// Drivers take only the low bits of a register's address, as the host may see the BAR elsewhere.
fn place_registers(card: &Transcript, variant: &mut Variant) -> Result<()> {
    use query_fw::*;

    let within_bar = |variant: &mut Variant, field: Field, size: u64| {
        let offset = variant.firmware_value(field) % size;
        field.set(&mut variant.answers.firmware, offset);
    };
    within_bar(variant, CMD_DB_ADDR_BASE, variant.uars_size());
    let movable = [
        (
            ERROR_BUF_START,
            Variant::error_buffer as fn(&Variant) -> _,
            4,
        ),
        (CLR_INT_BASE_ADDR, Variant::clear_interrupt, 8),
        (EQ_ARM_BASE_ADDR, Variant::eq_arm, 8),
        (EQ_SET_CI_BASE_ADDR, Variant::eq_indices, 8),
    ];
    let mut taken = registers::FIXED.to_vec();
    for (field, locate, alignment) in
        movable
            .into_iter()
            .take(if variant.memfree() { 4 } else { 1 })
    {
        within_bar(variant, field, REGISTERS_SIZE);
        let place = locate(variant);
        let free = taken
            .iter()
            .all(|other| place.end <= other.start || other.end <= place.start);
        let text =
            format!("the register at {place:#x?} is misaligned, overlaps another or leaves BAR0");
        let fits = place.start % alignment == 0 && place.end <= REGISTERS_SIZE;
        ensure!(free && fits, card.complain(FW, field.offset(), text));
        taken.push(place);
    }
    Ok(())
}
