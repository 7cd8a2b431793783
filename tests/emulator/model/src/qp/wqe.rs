// SPDX-License-Identifier: GPL-2.0

//! Fetching work queue entries, and making sense of their segments.

use fabric::{
    Access, AtomicOperation, Gather, Operation, ReceiveRequest, Remote, Segment, SendRequest,
    Service, Status,
};
use serde_json::{json, Value};

use super::{context, Queues};
use crate::{
    card::Card,
    checksum::Wanted,
    layout::{
        self, address_vector, atomic, control, data, link, memfree_datagram, mlx_control, qpc,
        query_dev_lim, remote_address, tavor_datagram, Layout,
    },
    liberty::Liberty,
    memory::Abort,
    report::{Category, Rule},
    tally::Purpose,
    tpt::Key,
};

/// Sizes of WQEs count in these bytes.
pub const UNIT: usize = 16;
pub const SMALLEST_STRIDE: usize = 64;
/// This key ends a scatter list that does not fill its WQE.
const END_OF_LIST: u32 = 0x100;
/// LRH, GRH, BTH, DETH and immediate data.
const LONGEST_HEADERS: u32 = 72;
const ICRC: u32 = 4;
/// The bytes of an inline segment before its data.
const INLINE_HEADER: usize = 4;
/// Without a GRH, the last byte of an address vector's GID must be this for Arbel's sake.
const LOCAL_GID_BYTE: u8 = 2;

const WRITE: u8 = 0x08;
const WRITE_IMMEDIATE: u8 = 0x09;
const SEND: u8 = 0x0a;
const SEND_IMMEDIATE: u8 = 0x0b;
const READ: u8 = 0x10;
const COMPARE_SWAP: u8 = 0x11;
const FETCH_ADD: u8 = 0x12;

/// Where the WQEs of a queue are.
#[derive(Clone, Copy, Debug)]
pub struct Descriptors {
    pub key: Key,
    /// The upper half of every WQE's address.
    pub high: u32,
    pub queue: &'static str,
    pub number: u32,
}

impl Descriptors {
    pub fn address(&self, low: u32) -> u64 {
        (u64::from(self.high) << 32) | u64::from(low)
    }
}

/// What the card remembers of a WQE until it completes, packed into a request's `id`.
#[derive(Clone, Copy, Debug)]
pub struct Tag {
    pub address: u32,
    /// In units.
    pub size: u8,
    pub opcode: u8,
    pub checksums: Wanted,
    /// Tavor's count of doorbells, or of receives, when this WQE was posted.
    pub batch: u32,
}

impl Tag {
    pub const BATCH_MASK: u32 = (1 << 24) - 1;
    const SIZE_MASK: u32 = SMALLEST_STRIDE as u32 - 1;
    const OPCODE_MASK: u8 = 0x1f;

    /// Whether it is a read or an atomic.
    pub fn fetches(self) -> bool {
        matches!(self.opcode, READ | COMPARE_SWAP | FETCH_ADD)
    }

    fn pack(self) -> u64 {
        let Wanted { header, segment } = self.checksums;
        let checksums = (u32::from(header) << 6) | (u32::from(segment) << 7);
        let high = (self.batch << 8) | checksums | u32::from(self.opcode);
        (u64::from(high) << 32) | u64::from(self.address | u32::from(self.size) & Self::SIZE_MASK)
    }

    pub fn unpack(id: u64) -> Self {
        Self {
            address: id as u32 & !Self::SIZE_MASK,
            size: (id as u32 & Self::SIZE_MASK) as u8,
            opcode: (id >> 32) as u8 & Self::OPCODE_MASK,
            checksums: Wanted {
                header: (id >> 38) & 1 != 0,
                segment: (id >> 39) & 1 != 0,
            },
            batch: (id >> 40) as u32,
        }
    }
}

/// What a doorbell or the previous WQE says of a WQE.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    pub address: u32,
    /// In units; zero if there is no next WQE yet.
    pub size: u8,
    pub opcode: u8,
    pub fence: bool,
    /// On Tavor, that WQE has a doorbell of its own.
    pub doorbell: bool,
}

impl Link {
    fn parse(bytes: &[u8]) -> Self {
        Self {
            address: link::NDA.get(bytes),
            size: link::NDS.get(bytes) as u8,
            opcode: link::NOPCODE.get(bytes) as u8,
            fence: link::F.is_set(bytes),
            doorbell: link::DBD.is_set(bytes),
        }
    }
}

/// A receive WQE that has been fetched.
#[derive(Debug)]
pub struct ReceiveWqe {
    address: u32,
    size: u8,
    /// Absent if the WQE could not be read.
    pub next: Option<Link>,
    scatter: Vec<Segment>,
}

impl ReceiveWqe {
    pub fn next_address(&self) -> u32 {
        self.next.map_or(self.address, |next| next.address)
    }

    pub fn request(self, batch: u32) -> ReceiveRequest {
        let tag = Tag {
            address: self.address,
            size: self.size,
            opcode: 0,
            checksums: Wanted::default(),
            batch,
        };
        ReceiveRequest {
            id: tag.pack(),
            scatter: self.scatter,
        }
    }
}

fn segment(bytes: &[u8]) -> Segment {
    Segment {
        key: data::L_KEY.get(bytes),
        address: data::LOCAL_ADDRESS.get64(bytes),
        length: data::BYTE_COUNT.get(bytes),
    }
}

/// Takes a WQE apart, and notes each segment if anyone is watching.
struct Reader<'a> {
    rest: &'a [u8],
    seen: Option<Vec<Value>>,
}

impl<'a> Reader<'a> {
    fn note(&mut self, name: &str, fields: impl FnOnce() -> Value) {
        if let Some(seen) = &mut self.seen {
            seen.push(json!({"segment": name, "fields": fields()}));
        }
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8], Flaw> {
        let (taken, rest) = self
            .rest
            .split_at_checked(length)
            .ok_or(Flaw::Broken("is too short"))?;
        self.rest = rest;
        Ok(taken)
    }

    fn segment(&mut self, name: &str, layout: &Layout) -> Result<&'a [u8], Flaw> {
        let bytes = self.take(layout.size)?;
        self.note(name, || layout.decode(bytes));
        Ok(bytes)
    }

    fn remote(&mut self) -> Result<Remote, Flaw> {
        let bytes = self.segment("remote_address", &remote_address::LAYOUT)?;
        let address = remote_address::REMOTE_VIRT_ADDR.get64(bytes);
        Ok(Remote {
            key: remote_address::RKEY.get(bytes),
            address,
        })
    }

    fn gather(&mut self) -> Result<Vec<Gather>, Flaw> {
        let mut list = Vec::new();
        while !self.rest.is_empty() {
            list.push(if data::INLINE.is_set(self.rest) {
                let length = data::BYTE_COUNT.get(self.rest) as usize;
                let padded = self.take((INLINE_HEADER + length).next_multiple_of(UNIT))?;
                let bytes = &padded[INLINE_HEADER..][..length];
                self.note("inline", || json!({"data": layout::hex(bytes)}));
                Gather::Inline(bytes.to_vec())
            } else {
                Gather::Memory(segment(self.segment("data", &data::LAYOUT)?))
            });
        }
        Ok(list)
    }
}

/// What is wrong with a send WQE.
enum Flaw {
    /// A user may have asked for it.
    Refused(Status),
    /// No driver may write it.
    Broken(&'static str),
}

const NOT_ALLOWED: Flaw = Flaw::Refused(Status::LocalQpOperation);

impl Card {
    fn read_wqe(&self, place: Descriptors, address: u32, size: usize) -> Result<Vec<u8>, Abort> {
        let mut bytes = vec![0; size];
        self.read_by_key(
            Purpose::Wqe,
            place.key,
            place.address(address),
            &mut bytes,
            Access::LocalRead,
        )?;
        Ok(bytes)
    }

    /// The link in a send WQE, if it is whole and names another. Software may be writing it: the
    /// word with the size is set last, and the one with the address is cleared first. The C driver
    /// links a WQE to itself in a queue of one, and after a post that it has refused.
    pub(super) fn peek_link(&self, place: Descriptors, address: u32) -> Option<Link> {
        let second = self.read_wqe(place, address + 4, 4).ok()?;
        let first = self.read_wqe(place, address, 4).ok()?;
        let link = Link::parse(&[first, second].concat());
        (link.size != 0 && link.opcode != 0 && link.address != address).then_some(link)
    }

    pub(super) fn bad_wqe(&self, place: Descriptors, address: u32, what: &str) {
        let Descriptors { queue, number, .. } = place;
        let text = format!("the WQE at {address:#x} of {queue} {number:#x} {what}");
        self.report.violation(Rule::Wqe, text);
    }

    /// Reports what the register description forbids in a send, but real cards take from iPXE.
    fn blemish(&self, queues: &Queues, request: &SendRequest, what: &str) {
        let address = Tag::unpack(request.id).address;
        self.bad_wqe(queues.descriptors("send"), address, what);
    }

    fn reader<'a>(&self, bytes: &'a [u8]) -> Reader<'a> {
        Reader {
            rest: bytes,
            seen: self.report.watches(Category::Wqe).then(Vec::new),
        }
    }

    fn saw_wqe(&self, place: Descriptors, address: u32, reader: Reader, mut more: Value) {
        self.report.saw(Category::Wqe, || {
            more["kind"] = "wqe".into();
            more["queue"] = place.queue.into();
            more["number"] = place.number.into();
            more["address"] = address.into();
            more["segments"] = reader.seen.into();
            more
        });
    }

    /// Fetches a receive WQE of at most `size` bytes. One that cannot be read has no room.
    pub fn fetch_receive(&self, place: Descriptors, address: u32, size: usize) -> ReceiveWqe {
        let mut wqe = ReceiveWqe {
            address,
            size: (size / UNIT) as u8,
            next: None,
            scatter: vec![],
        };
        let Ok(bytes) = self.read_wqe(place, address, size.max(UNIT)) else {
            return wqe;
        };
        wqe.next = Some(Link::parse(&bytes));
        let mut reader = self.reader(&bytes[UNIT..]);
        // The end marker is an ordinary key on Tavor.
        let memfree = self.variant.memfree();
        let ends = |entry: &Segment| entry.key == END_OF_LIST && (memfree || entry.length == 0);
        while !reader.rest.is_empty() && !ends(&segment(reader.rest)) {
            wqe.scatter
                .extend(reader.segment("data", &data::LAYOUT).ok().map(segment));
        }
        if reader.seen.is_some() {
            let flags = layout::Field::word(link::SIZE).get(&bytes);
            self.saw_wqe(
                place,
                address,
                reader,
                json!({"size": wqe.size, "flags": flags}),
            );
        }
        wqe
    }

    /// A receive that was fetched at its doorbell, perhaps as it is in memory now.
    pub fn refetch_receive(
        &mut self,
        place: Descriptors,
        request: ReceiveRequest,
    ) -> ReceiveRequest {
        if !self.takes(Liberty::Refetch) {
            return request;
        }
        let tag = Tag::unpack(request.id);
        self.fetch_receive(place, tag.address, usize::from(tag.size) * UNIT)
            .request(tag.batch)
    }

    /// The same for a send.
    pub(super) fn refetch_send(&mut self, queues: &Queues, request: SendRequest) -> SendRequest {
        if !queues.send.running || !self.takes(Liberty::Refetch) {
            return request;
        }
        let Tag {
            address,
            size,
            opcode,
            batch,
            ..
        } = Tag::unpack(request.id);
        let link = Link {
            address,
            size,
            opcode,
            fence: request.fence,
            doorbell: false,
        };
        self.fetch_send(queues, link, batch).0
    }

    /// Fetches a send WQE, and returns the link to the next one if it could be read.
    pub(super) fn fetch_send(
        &self,
        queues: &Queues,
        this: Link,
        batch: u32,
    ) -> (SendRequest, Option<Link>) {
        let place = queues.descriptors("send");
        let Link {
            address,
            size,
            opcode,
            fence,
            ..
        } = this;
        let mut request = SendRequest {
            id: Tag {
                address,
                size,
                opcode,
                checksums: Wanted::default(),
                batch,
            }
            .pack(),
            operation: Operation::Invalid(Status::LocalQpOperation),
            data: Vec::new(),
            immediate: None,
            signalled: true,
            solicited: false,
            fence,
        };
        let Ok(bytes) = self.read_wqe(place, address, usize::from(size.max(1)) * UNIT) else {
            return (request, None);
        };
        let mut reader = self.reader(&bytes[link::SIZE..]);
        let parsed = if size == 0
            || bytes.len() > self.variant.limit(query_dev_lim::MAX_DESC_SZ_SQ) as usize
        {
            Err(Flaw::Broken("has an impossible size"))
        } else {
            self.parse_send(queues, opcode, &mut reader, &mut request)
        };
        match parsed {
            Ok(operation) => request.operation = operation,
            Err(Flaw::Refused(status)) => request.operation = Operation::Invalid(status),
            Err(Flaw::Broken(what)) => self.bad_wqe(place, address, what),
        }
        if reader.seen.is_some() {
            let link = json!({"opcode": opcode, "size": size, "fence": fence});
            self.saw_wqe(place, address, reader, link);
        }
        (request, Some(Link::parse(&bytes)))
    }

    fn parse_send(
        &self,
        queues: &Queues,
        opcode: u8,
        reader: &mut Reader,
        request: &mut SendRequest,
    ) -> Result<Operation, Flaw> {
        let context = &queues.context;
        if matches!(queues.service, Service::Smi | Service::Gsi) {
            let flags = reader.segment("mlx", &mlx_control::LAYOUT)?;
            request.signalled = qpc::SSC.is_set(context) || mlx_control::C.is_set(flags);
            request.data = reader.gather()?;
            return self.parse_raw(queues, flags, reader, request);
        }
        let flags = reader.segment("control", &control::LAYOUT)?;
        if !control::ALWAYS1.is_set(flags) {
            return Err(Flaw::Broken("lacks the bit that is always set"));
        }
        request.signalled = qpc::SSC.is_set(context) || control::C.is_set(flags);
        request.solicited = control::S.is_set(flags);
        request.id = Tag {
            checksums: Wanted::parse(flags),
            ..Tag::unpack(request.id)
        }
        .pack();
        let immediate = matches!(opcode, SEND_IMMEDIATE | WRITE_IMMEDIATE);
        request.immediate = immediate.then(|| control::IMMEDIATE.get(flags));
        let operation = match (opcode, queues.service) {
            (SEND | SEND_IMMEDIATE, Service::Ud) => self.parse_datagram(queues, reader, request)?,
            (SEND | SEND_IMMEDIATE, _) => Operation::Send,
            (WRITE | WRITE_IMMEDIATE, Service::Rc | Service::Uc) if qpc::SWE.is_set(context) => {
                Operation::Write(reader.remote()?)
            }
            (READ, Service::Rc) if qpc::SRE.is_set(context) => Operation::Read(reader.remote()?),
            (COMPARE_SWAP | FETCH_ADD, Service::Rc) if qpc::SAE.is_set(context) => {
                let remote = reader.remote()?;
                let operands = reader.segment("atomic", &atomic::LAYOUT)?;
                let (swap, compare) = (
                    atomic::SWAP_ADD.get64(operands),
                    atomic::COMPARE.get64(operands),
                );
                Operation::Atomic(
                    remote,
                    match opcode {
                        FETCH_ADD => AtomicOperation::FetchAdd(swap),
                        _ => AtomicOperation::CompareSwap { compare, swap },
                    },
                )
            }
            _ => return Err(NOT_ALLOWED),
        };
        request.data = reader.gather()?;
        Ok(operation)
    }

    /// Checks the control segment against the headers that software has built.
    fn parse_raw(
        &self,
        queues: &Queues,
        flags: &[u8],
        reader: &mut Reader,
        request: &SendRequest,
    ) -> Result<Operation, Flaw> {
        const INCOMPLETE: Flaw = Flaw::Broken("lacks headers or room for the ICRC");
        let [Gather::Memory(first), .., last] = &request.data[..] else {
            return Err(INCOMPLETE);
        };
        let read = |from: &Segment, offset: u32, length: u32| {
            let key = Key {
                key: from.key,
                pd: qpc::PD.get(&queues.context),
            };
            let mut bytes = vec![0; length as usize];
            let address = from.address.wrapping_add(offset.into());
            self.read_by_key(Purpose::Data, key, address, &mut bytes, Access::LocalRead)
                .map_or(Err(Flaw::Refused(Status::LocalProtection)), |()| Ok(bytes))
        };
        let headers = read(first, 0, first.length.min(LONGEST_HEADERS))?;
        reader.note("headers", || json!({"data": layout::hex(&headers)}));
        let management_lane = mlx_control::V15.is_set(flags);
        if headers.len() < layout::lrh::SIZE
            || layout::lrh::DLID.get(&headers) != mlx_control::RLID.get(flags)
            || management_lane != (queues.service == Service::Smi)
        {
            return Err(Flaw::Broken("does not agree with its headers or its QP"));
        }
        // The ICRC replaces the last word, which may be inline or in memory.
        let length = request.data.iter().map(|part| match part {
            Gather::Memory(segment) => u64::from(segment.length),
            Gather::Inline(bytes) => bytes.len() as u64,
        });
        let whole = length.sum::<u64>() == layout::lrh::PACKET_LENGTH.get64(&headers) * 4;
        let icrc = match last {
            Gather::Inline(bytes) if bytes.len() == ICRC as usize => bytes.clone(),
            Gather::Memory(it) if whole && it.length >= ICRC => read(it, it.length - ICRC, ICRC)?,
            _ => return Err(INCOMPLETE),
        };
        if icrc != [0; ICRC as usize] {
            let what = "does not end in a word of zeros for the ICRC";
            self.blemish(queues, request, what);
        }
        Ok(Operation::Raw {
            management_lane,
            keep_source_lid: mlx_control::SLR.is_set(flags),
        })
    }

    fn parse_datagram(
        &self,
        queues: &Queues,
        reader: &mut Reader,
        request: &SendRequest,
    ) -> Result<Operation, Flaw> {
        let pd = qpc::PD.get(&queues.context);
        let mut vector = [0; address_vector::SIZE];
        let segment = if self.variant.memfree() {
            let segment = reader.segment("datagram", &memfree_datagram::LAYOUT)?;
            vector.copy_from_slice(&segment[memfree_datagram::AV..][..address_vector::SIZE]);
            segment
        } else {
            let segment = reader.segment("datagram", &tavor_datagram::LAYOUT)?;
            let key = Key {
                key: tavor_datagram::L_KEY.get(segment),
                pd,
            };
            let address = tavor_datagram::AV_ADDRESS.get64(segment);
            self.read_by_key(
                Purpose::AddressVector,
                key,
                address,
                &mut vector,
                Access::LocalRead,
            )
            .map_err(|_| NOT_ALLOWED)?;
            reader.note("address_vector", || address_vector::LAYOUT.decode(&vector));
            segment
        };
        if !address_vector::G.is_set(&vector) && vector.last() != Some(&LOCAL_GID_BYTE) {
            let what = "has a local address vector whose GID does not end in 2";
            self.blemish(queues, request, what);
        }
        let port = layout::path::PORT_NUMBER
            .at(qpc::PRIMARY)
            .get(&queues.context);
        let other_port = address_vector::PORT_NUMBER.get(&vector) != port;
        if address_vector::PD.get(&vector) != pd || other_port && self.hca.profile.check_av_port {
            return Err(NOT_ALLOWED);
        }
        Ok(Operation::Datagram {
            address: context::address(&self.variant, &vector),
            qpn: memfree_datagram::DESTINATION_QP.get(segment),
            qkey: memfree_datagram::Q_KEY.get(segment),
        })
    }
}
