// SPDX-License-Identifier: GPL-2.0

//! Address handles, and the description of a path that they share with QPs.

use core::mem::ManuallyDrop;

use kernel::prelude::*;

use crate::{
    bindings,
    object::{
        errno,
        Object, //
    },
    pd::{
        Pd,
        PdOps, //
    },
    port::{
        port_number,
        Gid,
        Rate, //
    },
    registration::provider,
    Data, //
};

/// Operations on the kernel's address handles. None of them may sleep.
///
/// In C: [`struct ib_ah`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_ah")]
pub trait AhOps: PdOps {
    /// The provider's data for an address handle. Dropping it must not sleep.
    ///
    /// It is never dropped if a consumer leaks the handle, so it should keep nothing alive that
    /// must go when the driver unbinds.
    type Ah: Data;

    /// Creates an address handle. The core has checked the port and the source GID index.
    fn create_ah(&self, _pd: &Self::Pd, _path: &Path) -> Result<Self::Ah> {
        Err(EOPNOTSUPP)
    }

    /// Describes an address handle.
    fn query_ah(&self, _ah: &Self::Ah) -> Result<Path> {
        Err(EOPNOTSUPP)
    }
}

/// The fields of a global route header.
///
/// In C: [`struct ib_global_route`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_global_route")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GlobalRoute {
    /// The destination GID.
    pub dgid: Gid,
    /// The GID at `sgid_index`, as the core looked it up. Queries ignore it.
    pub sgid: Gid,
    /// The flow label. Bits above the low 20 may be set.
    pub flow_label: u32,
    /// The index of the source GID in the port's table.
    pub sgid_index: u8,
    /// The hop limit.
    pub hop_limit: u8,
    /// The traffic class.
    pub traffic_class: u8,
}

/// The way to a remote port. A user may have chosen any field, so none is known to be in range.
///
/// In C: [`struct rdma_ah_attr`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "rdma_ah_attr")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Path {
    /// The local port, from 1; 0 stands for none.
    pub port: u8,
    /// The destination LID.
    pub dlid: u16,
    /// The service level.
    pub sl: u8,
    /// The low bits of the source LID.
    pub path_bits: u8,
    /// The highest rate at which to send.
    pub rate: Rate,
    /// The global route header, if packets have one.
    pub grh: Option<GlobalRoute>,
}

impl Path {
    /// # Safety
    ///
    /// If `raw` has a global route, its `sgid_attr` must be null or valid.
    #[inline]
    pub(crate) unsafe fn from_raw(raw: &bindings::rdma_ah_attr) -> Self {
        // SAFETY: Every variant of the union is plain integers.
        let ib = unsafe { &raw.__bindgen_anon_1.ib };
        let global = u32::from(raw.ah_flags) & bindings::IB_AH_GRH != 0;
        Self {
            port: port_number(raw.port_num),
            dlid: ib.dlid,
            sl: raw.sl,
            path_bits: ib.src_path_bits,
            rate: Rate(raw.static_rate),
            grh: global.then(|| GlobalRoute {
                // SAFETY: Any bytes are a GID.
                dgid: unsafe { *raw.grh.dgid.raw },
                // SAFETY: The pointer is null or valid, and any bytes are a GID.
                sgid: unsafe { raw.grh.sgid_attr.as_ref().map(|attr| *attr.gid.raw) }
                    .unwrap_or_default(),
                flow_label: raw.grh.flow_label,
                sgid_index: raw.grh.sgid_index,
                hop_limit: raw.grh.hop_limit,
                traffic_class: raw.grh.traffic_class,
            }),
        }
    }

    pub(crate) fn to_raw(self) -> bindings::rdma_ah_attr {
        // SAFETY: The structure holds only integers and raw pointers.
        let mut raw: bindings::rdma_ah_attr = unsafe { core::mem::zeroed() };
        if self.port != 0 {
            raw.type_ = bindings::RDMA_AH_ATTR_TYPE_IB;
        }
        raw.port_num = self.port.into();
        raw.sl = self.sl;
        raw.static_rate = self.rate.0;
        // SAFETY: The union is all zeroes, which is valid for this variant. Writing field by field
        // keeps the padding zero, as the core may copy it to a user.
        let ib = unsafe { &mut *raw.__bindgen_anon_1.ib };
        ib.dlid = self.dlid;
        ib.src_path_bits = self.path_bits;
        if let Some(grh) = self.grh {
            raw.ah_flags = bindings::IB_AH_GRH as u8;
            raw.grh.dgid.raw = ManuallyDrop::new(grh.dgid);
            raw.grh.flow_label = grh.flow_label;
            raw.grh.sgid_index = grh.sgid_index;
            raw.grh.hop_limit = grh.hop_limit;
            raw.grh.traffic_class = grh.traffic_class;
        }
        raw
    }
}

type Ah<P> = Object<bindings::ib_ah, <P as AhOps>::Ah>;

pub(crate) fn install<P: AhOps>(ops: &mut bindings::ib_device_ops) {
    ops.size_ib_ah = size_of::<Ah<P>>();
    ops.create_ah = Some(create::<P>);
    ops.query_ah = Some(query::<P>);
    ops.destroy_ah = Some(destroy::<P>);
}

/// # Safety
///
/// Only the core may call this, as `create_ah` of a `P`.
unsafe extern "C" fn create<P: AhOps>(
    raw: *mut bindings::ib_ah,
    attr: *mut bindings::rdma_ah_init_attr,
    _udata: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: The core passes its own structure, which points to the consumer's attributes.
    let attr = unsafe { &*(*attr).ah_attr };
    errno(|| {
        if u32::from(attr.ah_flags) & bindings::IB_AH_GRH != 0 {
            // SAFETY: These are from our arguments.
            return unsafe { init_global::<P>(raw, attr) };
        }
        // SAFETY: These are from our arguments.
        unsafe { init::<P>(raw, attr) }
    })
}

/// Out of line, so that a local path does not pay for the global route header.
///
/// # Safety
///
/// As for [`init`].
#[inline(never)]
unsafe fn init_global<P: AhOps>(
    raw: *mut bindings::ib_ah,
    attr: &bindings::rdma_ah_attr,
) -> Result {
    // SAFETY: The requirements are our own.
    unsafe { init::<P>(raw, attr) }
}

/// # Safety
///
/// The arguments must be those of a running `create_ah` of a `P`.
#[inline(always)]
unsafe fn init<P: AhOps>(raw: *mut bindings::ib_ah, attr: &bindings::rdma_ah_attr) -> Result {
    // SAFETY: `_rdma_create_ah()` sets both fields before it calls us.
    let (device, pd) = unsafe { ((*raw).device, (*raw).pd) };
    // SAFETY: The core calls an operation only on its own device, which is that of a `P`.
    let provider = unsafe { provider::<P>(device) };
    // SAFETY: The consumer keeps the PD, which is of that device, alive during the call.
    let pd = &unsafe { Pd::<P>::data(pd) }.provided;
    // SAFETY: The core has looked up the source GID's entry, and holds it until we return.
    let path = unsafe { Path::from_raw(attr) };
    let ah = provider.create_ah(pd, &path)?;
    // SAFETY: The core allocated the size that `install` asked for.
    unsafe { Ah::<P>::init(raw, ah) };
    Ok(())
}

/// # Safety
///
/// Only the core may call this, as `query_ah` of a `P`.
unsafe extern "C" fn query<P: AhOps>(
    raw: *mut bindings::ib_ah,
    attr: *mut bindings::rdma_ah_attr,
) -> c_int {
    errno(|| {
        // SAFETY: The consumer passes a live address handle, whose device is that of a `P`.
        let provider = unsafe { provider::<P>((*raw).device) };
        // SAFETY: `create` has stored the data, and the consumer does not destroy it meanwhile.
        let ah = unsafe { Ah::<P>::data(raw) };
        let path = provider.query_ah(ah)?;
        // SAFETY: The core passes room for the answer.
        unsafe { attr.write(path.to_raw()) };
        Ok(())
    })
}

/// # Safety
///
/// Only the core may call this, as `destroy_ah` of a `P`.
unsafe extern "C" fn destroy<P: AhOps>(raw: *mut bindings::ib_ah, _flags: u32) -> c_int {
    // SAFETY: This is the last call on an address handle that `create` initialised.
    unsafe { Ah::<P>::drop_in_place(raw) };
    0
}
