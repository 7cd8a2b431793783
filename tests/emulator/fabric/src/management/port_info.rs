// SPDX-License-Identifier: GPL-2.0

//! The PortInfo attribute, through which a subnet manager configures a port.

use super::{field::Field, Refusal};
use crate::packet::{MANAGEMENT_LANE, MULTICAST_LIDS};
use crate::port::{Role, DEFAULT_GID_PREFIX};
use crate::{LinkState, PhysicalState, Port, PortLimits};
use std::time::{Duration, Instant};

/// The entries in each half of the VL arbitration table. Assumed.
const ARBITRATION_ENTRIES: usize = 8;
/// The agent answers within 4.096 µs × 2 to this power. Assumed.
const RESPONSE_TIME: u8 = 16;
/// Real ports report 512 bytes until they are configured.
const INITIAL_MTU: u8 = 2;
/// In a Set, leaves a field that has this value as it is.
const NO_CHANGE: u8 = 0;

const M_KEY: Field = Field(0, 64);
const GID_PREFIX: Field = Field(64, 64);
const LID: Field = Field(128, 16);
const SM_LID: Field = Field(144, 16);
const CAPABILITY_MASK: Field = Field(160, 32);
const M_KEY_LEASE_PERIOD: Field = Field(208, 16);
const LOCAL_PORT: Field = Field(224, 8);
const WIDTH_ENABLED: Field = Field(232, 8);
const WIDTH_SUPPORTED: Field = Field(240, 8);
const WIDTH_ACTIVE: Field = Field(248, 8);
const SPEED_SUPPORTED: Field = Field(256, 4);
const STATE: Field = Field(260, 4);
const PHYSICAL_STATE: Field = Field(264, 4);
const LINK_DOWN_DEFAULT: Field = Field(268, 4);
const M_KEY_PROTECTION: Field = Field(272, 2);
const LMC: Field = Field(277, 3);
const SPEED_ACTIVE: Field = Field(280, 4);
const SPEED_ENABLED: Field = Field(284, 4);
const NEIGHBOR_MTU: Field = Field(288, 4);
const SM_SL: Field = Field(292, 4);
const VL_CAP: Field = Field(296, 4);
const VL_HIGH_LIMIT: Field = Field(304, 8);
const ARBITRATION_HIGH_CAP: Field = Field(312, 8);
const ARBITRATION_LOW_CAP: Field = Field(320, 8);
const MTU_CAP: Field = Field(332, 4);
/// VLStallCount and HOQLife.
const QUEUE_LIFE: Field = Field(336, 8);
const OPERATIONAL_VLS: Field = Field(344, 4);
const ENFORCE_INBOUND: Field = Field(348, 1);
const ENFORCE_OUTBOUND: Field = Field(349, 1);
const M_KEY_VIOLATIONS: Field = Field(352, 16);
const PKEY_VIOLATIONS: Field = Field(368, 16);
const QKEY_VIOLATIONS: Field = Field(384, 16);
const GUID_CAP: Field = Field(400, 8);
const SUBNET_TIMEOUT: Field = Field(411, 5);
const RESPONSE_TIME_VALUE: Field = Field(419, 5);
const ERROR_THRESHOLDS: Field = Field(424, 8);

/// What the subnet management agent keeps for a port, beside its link and its GUIDs and P_Keys.
#[derive(Debug, Default)]
pub(crate) struct Settings {
    pub gid_prefix: u64,
    pub lid: u16,
    pub lmc: u8,
    pub pkey_violations: u16,
    pub qkey_violations: u16,
    pub enforces_inbound: bool,
    pub enforces_outbound: bool,
    pub sm_lid: u16,
    pub sm_service_level: u8,
    pub(super) m_key: u64,
    pub(super) m_key_protection: u8,
    pub(super) m_key_violations: u16,
    pub(super) lease_seconds: u16,
    /// When protection lapses, unless the key's owner shows up first.
    pub(super) lease_end: Option<Instant>,
    pub(super) traps_sent: u64,
    pub(super) sl_to_vl: [u8; 8],
    pub(super) low_priority: [u8; 2 * ARBITRATION_ENTRIES],
    pub(super) high_priority: [u8; 2 * ARBITRATION_ENTRIES],
    pub(super) led: u8,
    neighbor_mtu: u8,
    operational_lanes: u8,
    high_limit: u8,
    queue_life: u8,
    subnet_timeout: u8,
    error_thresholds: u8,
}

impl Settings {
    pub fn new(limits: PortLimits) -> Self {
        Self {
            gid_prefix: DEFAULT_GID_PREFIX,
            neighbor_mtu: INITIAL_MTU,
            operational_lanes: lanes_code(limits),
            ..Self::default()
        }
    }

    /// The longest payload that the link carries.
    pub fn mtu(&self) -> usize {
        128 << self.neighbor_mtu
    }

    /// The virtual lane that a service level is mapped to.
    pub fn lane(&self, service_level: u8) -> u8 {
        lane_in(&self.sl_to_vl, service_level)
    }

    /// Whether data may use a virtual lane.
    pub fn operates(&self, lane: u8) -> bool {
        lane != MANAGEMENT_LANE && u16::from(lane) < 1 << (self.operational_lanes - 1)
    }

    /// The longest that a packet takes to cross the subnet.
    pub fn subnet_timeout(&self) -> Duration {
        Duration::from_nanos(4096 << self.subnet_timeout)
    }
}

/// Looks a service level up in an SL-to-VL table.
pub(super) fn lane_in(table: &[u8; 8], service_level: u8) -> u8 {
    Field(usize::from(service_level & 0xf) * 4, 4).read(table) as u8
}

/// PortInfo counts 1, 2, 4, 8 and 15 lanes as 1 to 5.
fn lanes_code(limits: PortLimits) -> u8 {
    u16::from(limits.virtual_lanes).next_power_of_two().ilog2() as u8 + 1
}

/// Writes PortInfo into zeroed `out`, for a request that came through the port `through`.
pub(super) fn describe(port: &Port, through: u8, reveal_m_key: bool, out: &mut [u8]) {
    let Port { settings, link, .. } = port;
    let fields = [
        (M_KEY, if reveal_m_key { settings.m_key } else { 0 }),
        (GID_PREFIX, settings.gid_prefix),
        (LID, settings.lid.into()),
        (SM_LID, settings.sm_lid.into()),
        (CAPABILITY_MASK, port.capabilities.into()),
        (M_KEY_LEASE_PERIOD, settings.lease_seconds.into()),
        (LOCAL_PORT, through.into()),
        (WIDTH_ENABLED, link.enabled.widths.into()),
        (WIDTH_SUPPORTED, link.supported.widths.into()),
        (WIDTH_ACTIVE, link.active.widths.into()),
        (SPEED_SUPPORTED, link.supported.speeds.into()),
        (STATE, link.state() as u64),
        (PHYSICAL_STATE, link.physical_state() as u64),
        (LINK_DOWN_DEFAULT, link.down_default as u64),
        (M_KEY_PROTECTION, settings.m_key_protection.into()),
        (LMC, settings.lmc.into()),
        (SPEED_ACTIVE, link.active.speeds.into()),
        (SPEED_ENABLED, link.enabled.speeds.into()),
        (NEIGHBOR_MTU, settings.neighbor_mtu.into()),
        (SM_SL, settings.sm_service_level.into()),
        (VL_CAP, lanes_code(port.limits).into()),
        (VL_HIGH_LIMIT, settings.high_limit.into()),
        (ARBITRATION_HIGH_CAP, ARBITRATION_ENTRIES as u64),
        (ARBITRATION_LOW_CAP, ARBITRATION_ENTRIES as u64),
        (MTU_CAP, port.limits.mtu.into()),
        (OPERATIONAL_VLS, settings.operational_lanes.into()),
        (QUEUE_LIFE, settings.queue_life.into()),
        (ENFORCE_INBOUND, settings.enforces_inbound.into()),
        (ENFORCE_OUTBOUND, settings.enforces_outbound.into()),
        (M_KEY_VIOLATIONS, settings.m_key_violations.into()),
        (PKEY_VIOLATIONS, settings.pkey_violations.into()),
        (QKEY_VIOLATIONS, settings.qkey_violations.into()),
        (GUID_CAP, port.limits.gids.into()),
        (SUBNET_TIMEOUT, settings.subnet_timeout.into()),
        (RESPONSE_TIME_VALUE, RESPONSE_TIME.into()),
        (ERROR_THRESHOLDS, settings.error_thresholds.into()),
    ];
    for (field, value) in fields {
        field.write(out, value);
    }
}

/// Applies a Set, or nothing of it if a value is invalid. Fields that mean nothing to a port of
/// its role are ignored.
pub(super) fn set(port: &mut Port, data: &[u8]) -> Result<(), Refusal> {
    let has_address = port.role != Role::External;
    if has_address && LID.read(data).max(SM_LID.read(data)) >= MULTICAST_LIDS.start.into() {
        return Err(Refusal::Value);
    }
    if port.role != Role::Management {
        set_link(port, data)?;
    }
    let settings = &mut port.settings;
    if has_address {
        set_address(settings, data);
    } else {
        settings.queue_life = QUEUE_LIFE.read(data) as u8;
        settings.enforces_inbound = ENFORCE_INBOUND.read(data) != 0;
        settings.enforces_outbound = ENFORCE_OUTBOUND.read(data) != 0;
    }
    Ok(())
}

fn set_address(settings: &mut Settings, data: &[u8]) {
    let byte = |field: Field| field.read(data) as u8;
    let half = |field: Field| field.read(data) as u16;
    settings.m_key = M_KEY.read(data);
    settings.m_key_protection = byte(M_KEY_PROTECTION);
    settings.lease_seconds = half(M_KEY_LEASE_PERIOD);
    settings.gid_prefix = GID_PREFIX.read(data);
    settings.lid = half(LID);
    settings.lmc = byte(LMC);
    settings.sm_lid = half(SM_LID);
    settings.sm_service_level = byte(SM_SL);
    settings.subnet_timeout = byte(SUBNET_TIMEOUT);
    for (field, count) in [
        (M_KEY_VIOLATIONS, &mut settings.m_key_violations),
        (PKEY_VIOLATIONS, &mut settings.pkey_violations),
        (QKEY_VIOLATIONS, &mut settings.qkey_violations),
    ] {
        if half(field) == 0 {
            *count = 0;
        }
    }
}

fn set_link(port: &mut Port, data: &[u8]) -> Result<(), Refusal> {
    use {LinkState::*, PhysicalState::*};

    let byte = |field: Field| field.read(data) as u8;
    let Port { settings, link, .. } = port;

    let widths = enabled(WIDTH_ENABLED, data, link.supported.widths)?;
    let speeds = enabled(SPEED_ENABLED, data, link.supported.speeds)?;
    let reachable: &[LinkState] = match link.state() {
        Down => &[Down],
        Init => &[Down, Armed],
        Armed => &[Down, Armed, Active],
        // Data from the peer may have made the port active just ahead of the manager.
        Active => &[Down, Active],
    };
    let state = choose(byte(STATE), reachable, |state| state as u8)?;
    let physical = choose(byte(PHYSICAL_STATE), &[Sleep, Polling, Disabled], |state| {
        state as u8
    })?;
    let down_default = choose(byte(LINK_DOWN_DEFAULT), &[Sleep, Polling], |state| {
        state as u8
    })?;
    if !(1..=port.limits.mtu).contains(&byte(NEIGHBOR_MTU))
        || byte(OPERATIONAL_VLS) > lanes_code(port.limits)
        || (physical.is_some() && state.is_some_and(|state| state != Down))
    {
        return Err(Refusal::Value);
    }

    settings.neighbor_mtu = byte(NEIGHBOR_MTU);
    settings.high_limit = byte(VL_HIGH_LIMIT);
    settings.error_thresholds = byte(ERROR_THRESHOLDS);
    if byte(OPERATIONAL_VLS) != NO_CHANGE {
        settings.operational_lanes = byte(OPERATIONAL_VLS);
    }

    link.enabled.widths = widths.unwrap_or(link.enabled.widths);
    link.enabled.speeds = speeds.unwrap_or(link.enabled.speeds);
    link.down_default = down_default.unwrap_or(link.down_default);
    match (physical, state) {
        (Some(physical), _) => link.drop_to(physical),
        (None, Some(Down)) if link.state() != Down => link.restart(),
        (None, Some(state)) => link.set_state(state),
        (None, None) => {}
    }
    Ok(())
}

/// Reads a mask of widths or speeds, in which all ones stand for all that are supported.
fn enabled(field: Field, data: &[u8], supported: u8) -> Result<Option<u8>, Refusal> {
    match field.read(data) as u8 {
        NO_CHANGE => Ok(None),
        mask if mask.count_ones() as usize == field.1 => Ok(Some(supported)),
        mask if mask & !supported == 0 => Ok(Some(mask)),
        _ => Err(Refusal::Value),
    }
}

/// Finds the state that `code` asks for among those allowed.
fn choose<T: Copy>(code: u8, allowed: &[T], encode: fn(T) -> u8) -> Result<Option<T>, Refusal> {
    let found = allowed.iter().copied().find(|&state| encode(state) == code);
    if found.is_none() && code != NO_CHANGE {
        return Err(Refusal::Value);
    }
    Ok(found)
}
