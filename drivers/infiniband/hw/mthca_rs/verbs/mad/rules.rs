// SPDX-License-Identifier: GPL-2.0

//! What to do with a management datagram, decided without any I/O.

use rdma::{
    device::NodeDescription,
    event::PortEvent,
    mad::{
        Mad,
        Outcome, //
    },
};

use crate::smp::{
    self,
    attribute,
    class,
    method,
    Header,
    PortInfo, //
};

/// The source LID by which the card marks its own traps.
const OWN_TRAP_LID: u16 = 0;

/// Who deals with a MAD.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Route {
    /// The subnet manager, to which the card cannot send a trap by itself.
    Manager,
    /// One of the firmware's agents.
    Firmware,
    /// Whichever agent of the host has registered for it.
    Elsewhere,
}

impl Route {
    /// `slid` is the sender's LID, unless the kernel made the MAD.
    pub(super) fn of(header: &Header, slid: Option<u16>) -> Self {
        if header.method == method::TRAP && slid == Some(OWN_TRAP_LID) {
            return Self::Manager;
        }
        let request = matches!(header.method, method::GET | method::SET);
        let firmware = match header.class {
            class::LID_ROUTED | class::DIRECTED_ROUTE => {
                (request || header.method == method::TRAP_REPRESS)
                    && header.attribute != attribute::SM_INFO
                    && header.attribute < attribute::FIRST_VENDOR
            }
            class::PERFORMANCE | class::MELLANOX_1 | class::MELLANOX_2 => request,
            _ => false,
        };
        if firmware {
            Self::Firmware
        } else {
            Self::Elsewhere
        }
    }
}

/// A change that the host must know of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Change {
    PortInfo,
    Pkeys,
    Guids,
}

impl Change {
    pub(super) fn asked_by(header: &Header) -> Option<Self> {
        if !header.is_subnet_management() || header.method != method::SET {
            return None;
        }
        match header.attribute {
            attribute::PORT_INFO => Some(Self::PortInfo),
            attribute::PKEY_TABLE => Some(Self::Pkeys),
            attribute::GUID_INFO => Some(Self::Guids),
            _ => None,
        }
    }
}

/// The events that follow a successful `Set(PortInfo)`.
///
/// What could not be read is taken to have changed. The core reads the GIDs again for a change of
/// theirs and for a request to register again, and tells its clients only of the latter.
pub(super) fn port_events(
    before: Option<PortInfo>,
    asked: &PortInfo,
    after: Option<PortInfo>,
) -> impl Iterator<Item = PortEvent> {
    let same_prefix = before
        .zip(after)
        .is_some_and(|(before, after)| before.gid_prefix == after.gid_prefix);
    let same_lid = before.is_some_and(|before| before.lid == asked.lid);
    [
        (!same_prefix).then_some(PortEvent::GidChange),
        asked
            .client_reregister
            .then_some(PortEvent::ClientReregister),
        (!same_lid).then_some(PortEvent::LidChange),
    ]
    .into_iter()
    .flatten()
}

/// Completes the firmware's `response` to `request`, and says whether to send it.
pub(super) fn finish(
    request: &Header,
    response: &mut Mad,
    description: impl FnOnce() -> NodeDescription,
) -> Outcome {
    let mut header: Header = smp::parse(response);
    if header.succeeded()
        && header.is_subnet_management()
        && (header.method, header.attribute) == (method::RESPONSE, attribute::NODE_DESCRIPTION)
    {
        smp::set_payload(response, &description());
    }
    if request.class == class::DIRECTED_ROUTE {
        header.returning = true;
        header.write(response);
    }
    match request.method {
        method::TRAP_REPRESS => Outcome::Consumed,
        _ => Outcome::Reply,
    }
}

#[cfg(mthca_kunit)]
#[kernel::macros::kunit_tests(mthca_mad)]
mod tests {
    use super::*;
    use crate::sys::random::{
        rounds,
        Random, //
    };

    const DESCRIPTION: NodeDescription = [b'd'; 64];

    fn header(class: u8, method: u8, attribute: u16) -> Header {
        Header {
            class,
            method,
            attribute,
            ..Default::default()
        }
    }

    fn mad(header: Header) -> Mad {
        let mut mad = [0; 256];
        header.write(&mut mad);
        mad
    }

    #[test]
    fn exactly_the_firmwares_classes_and_methods_reach_it() {
        #[rustfmt::skip]
        const PAIRS: [(u8, u8); 12] = [
            (0x01, 1), (0x01, 2), (0x01, 7), (0x81, 1), (0x81, 2), (0x81, 7),
            (0x04, 1), (0x04, 2), (0x09, 1), (0x09, 2), (0x0a, 1), (0x0a, 2),
        ];
        for class in 0..=u8::MAX {
            let right = |method| {
                let route = Route::of(&header(class, method, 0x15), Some(1));
                match PAIRS.contains(&(class, method)) {
                    true => route == Route::Firmware,
                    false => route == Route::Elsewhere,
                }
            };
            assert!((0..=u8::MAX).all(right));
        }
    }

    #[test]
    fn sm_info_and_vendor_attributes_are_left_for_the_host() {
        for (class, attribute, route) in [
            (0x01, 0x0020, Route::Elsewhere),
            (0x81, 0xff00, Route::Elsewhere),
            (0x81, 0xffff, Route::Elsewhere),
            (0x81, 0xfeff, Route::Firmware),
            (0x04, 0x0020, Route::Firmware),
            (0x0a, 0xff00, Route::Firmware),
        ] {
            assert_eq!(Route::of(&header(class, 1, attribute), None), route);
        }
    }

    #[test]
    fn only_the_cards_own_traps_are_forwarded() {
        let trap = header(0x01, 5, 2);
        assert_eq!(Route::of(&trap, Some(0)), Route::Manager);
        assert_eq!(Route::of(&trap, Some(3)), Route::Elsewhere);
        assert_eq!(Route::of(&trap, None), Route::Elsewhere);
    }

    #[test]
    fn only_subnet_sets_are_changes() {
        for (class, method, attribute, change) in [
            (0x01, 2, 0x15, Some(Change::PortInfo)),
            (0x81, 2, 0x16, Some(Change::Pkeys)),
            (0x81, 2, 0x14, Some(Change::Guids)),
            (0x81, 2, 0x17, None),
            (0x81, 1, 0x15, None),
            (0x04, 2, 0x15, None),
        ] {
            assert_eq!(Change::asked_by(&header(class, method, attribute)), change);
        }
    }

    #[test]
    fn port_events_name_what_changed() {
        use PortEvent::*;

        let old = PortInfo {
            lid: 1,
            gid_prefix: 0xfe80 << 48,
            ..Default::default()
        };
        let moved = PortInfo { lid: 2, ..old };
        let all = PortInfo {
            gid_prefix: 0xfec0 << 48,
            client_reregister: true,
            ..moved
        };
        assert!(port_events(Some(old), &old, Some(old)).eq([]));
        assert!(port_events(Some(old), &moved, Some(moved)).eq([LidChange]));
        assert!(port_events(Some(old), &all, Some(all)).eq([
            GidChange,
            ClientReregister,
            LidChange
        ]));
        assert!(port_events(None, &old, Some(old)).eq([GidChange, LidChange]));
        assert!(port_events(Some(old), &old, None).eq([GidChange]));
    }

    #[test]
    fn the_description_replaces_only_a_successful_subnet_response() {
        for (class, status, replaced) in [(0x01, 0, true), (0x01, 0x0c, false), (0x04, 0, false)] {
            let mut response = mad(Header {
                status,
                ..header(class, 0x81, 0x10)
            });
            let outcome = finish(&header(class, 1, 0x10), &mut response, || DESCRIPTION);
            assert_eq!(outcome, Outcome::Reply);
            let expected = if replaced { DESCRIPTION } else { [0; 64] };
            assert_eq!(response[64..128], expected);
        }
    }

    #[test]
    fn a_response_changes_in_nothing_but_its_direction() {
        let mut random = Random::new(1);
        for _ in 0..rounds(200) {
            let mut expected: Mad = random.bytes();
            // Not a node description.
            expected[16] |= 1;
            let directed = random.below(2) == 0;
            let method = [1, 2, 7][random.below(3) as usize];
            let request = header(if directed { 0x81 } else { 0x01 }, method, 0x15);

            let mut response = expected;
            let outcome = finish(&request, &mut response, || DESCRIPTION);
            expected[4] |= u8::from(directed) << 7;
            assert_eq!(response, expected);
            assert_eq!(matches!(outcome, Outcome::Consumed), matches!(method, 7));
        }
    }

    #[test]
    fn any_mad_changes_a_port_only_through_the_firmware() {
        let mut random = Random::new(2);
        for _ in 0..rounds(500) {
            let mut request: Header = smp::parse(&random.bytes::<24>());
            if random.bool() {
                request.class = random.pick(&[0x01, 0x04, 0x81]);
                request.method = random.pick(&[1, 2, 5, 7]);
                request.attribute = random.pick(&[0x10, 0x14, 0x15, 0x16, 0x20]);
            }
            let route = Route::of(&request, random.maybe(Random::u16));
            assert!(Change::asked_by(&request).is_none() || route == Route::Firmware);
            assert!(route != Route::Manager || request.method == method::TRAP);

            let answer: Mad = random.bytes();
            let mut response = answer;
            finish(&request, &mut response, || DESCRIPTION);
            assert!(response[5..64] == answer[5..64] && response[128..] == answer[128..]);

            let mut info = || random.maybe(|it| smp::parse::<PortInfo>(&it.bytes::<64>()));
            let (before, after) = (info(), info());
            let asked: PortInfo = smp::parse(&smp::payload(&answer));
            let moved = port_events(before, &asked, after).any(|it| it == PortEvent::LidChange);
            assert_eq!(moved, before.map(|it| it.lid) != Some(asked.lid));
        }
    }
}
