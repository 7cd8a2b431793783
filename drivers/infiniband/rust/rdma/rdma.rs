// SPDX-License-Identifier: GPL-2.0

//! A safe interface for InfiniBand providers.
//!
//! A driver implements one trait for each kind of verbs object on a single type, and hands a value
//! of it to a [`device::Registration`]. [`BaseOps`] lists the traits that every device needs, and
//! [`device::Options`] adds the others. The provider may borrow its parent device, and whatever
//! else lasts as long as the driver is bound.
//!
//! The RDMA core allocates the objects. Each `create` method returns the provider's data, which
//! this crate keeps behind the core's part of the object and gives up when the object is
//! destroyed. Destruction cannot fail. Any two methods may run at once, on one object too.
//! What a consumer leaks is destroyed with the device, except for address handles.
//!
//! # Work requests
//!
//! A kernel consumer keeps pointers in its requests, and frees a request once it has completed. So
//! the provider never makes up a completion. It moves each request into a [`work_queue`], which
//! keeps the record of it, and reports a completion by retiring that record.
//!
//! What a device does by DMA is beyond the types, and so is the subject of the one `unsafe`
//! function here, [`device::Registration::new`]. A device without hardware needs none: it moves its
//! data with [`soft`].
//!
//! Consumers are trusted to keep the rules of the verbs: a request's buffers stay until it has
//! completed, or its QP has been reset or destroyed. IPoIB breaks that rule, on any device, if a
//! flush takes over five seconds, or if a connection without an SRQ cannot post all its receives.
//!
//! # Earlier releases
//!
//! What has been superseded is still offered, marked as deprecated, and some of it is unsound.
//! `--cfg rdma_no_deprecated` leaves it out. A provider that borrows needs that, since the earlier
//! traits required `'static`.
//!
//! C headers: [`include/rdma/ib_verbs.h`](srctree/include/rdma/ib_verbs.h),
//! [`include/rdma/ib_mad.h`](srctree/include/rdma/ib_mad.h)

use rdma_bindings as bindings;

pub mod ah;
mod c_enum;
pub mod completion;
pub mod context;
pub mod cq;
mod departures;
#[cfg(not(rdma_no_deprecated))]
mod deprecated;
pub mod details;
pub mod device;
pub mod event;
#[cfg(mthca_kunit)]
mod fake;
mod handle;
pub mod mad;
pub mod mr;
pub mod multicast;
mod name;
mod namespace;
mod object;
mod options;
pub mod pd;
pub mod port;
pub mod qp;
mod registration;
pub mod request;
pub mod soft;
pub mod srq;
mod statistics;
pub mod sysfs;
mod tracker;
pub mod umem;
pub mod user;
pub mod work_queue;

#[cfg(not(rdma_no_deprecated))]
#[allow(deprecated)]
pub use deprecated::{
    Data,
    Provider,
    Registration, //
};
pub use name::Name;
pub use namespace::Namespace;
pub use options::Placement;

const __LOG_PREFIX: &[u8] = b"rdma\0";

/// A provider, or its data for an object. The core uses both from any thread.
#[cfg(rdma_no_deprecated)]
pub trait Data: Send + Sync {}

#[cfg(rdma_no_deprecated)]
impl<T: Send + Sync> Data for T {}

/// A provider with the operations that every device has.
///
/// In C: [`struct ib_device_ops`](srctree/include/rdma/ib_verbs.h).
#[doc(alias = "ib_device_ops")]
pub trait BaseOps: device::DeviceOps + port::PortOps + mr::MrOps + qp::QpOps {}

impl<P: device::DeviceOps + port::PortOps + mr::MrOps + qp::QpOps> BaseOps for P {}
