// SPDX-License-Identifier: GPL-2.0

//! A safe interface for InfiniBand providers.
//!
//! A driver implements one trait for each kind of verbs object on a single type, which makes that
//! type a [`Provider`], and hands a value of it to [`Registration::new`].
//!
//! The RDMA core allocates the objects. Each `create` method returns the provider's data, which
//! this crate keeps behind the core's part of the object and gives up when the object is
//! destroyed. Destruction cannot fail. Any two methods may run at once, on one object too.
//! What a consumer leaks is destroyed with the device, except for address handles.
//!
//! # What the types do not prove
//!
//! As with any device that does DMA, the driver answers for the values that it relays. It must
//! program the addresses that it was given, and complete each work request at most once with the
//! identifier that it came with, because kernel consumers keep pointers in those identifiers.
//! It must also be done with a request before the device can complete it, because the consumer may
//! then free it.
//!
//! C headers: [`include/rdma/ib_verbs.h`](srctree/include/rdma/ib_verbs.h),
//! [`include/rdma/ib_mad.h`](srctree/include/rdma/ib_mad.h)

use rdma_bindings as bindings;

pub mod ah;
mod c_enum;
pub mod completion;
pub mod context;
pub mod cq;
pub mod details;
pub mod device;
pub mod event;
pub mod mad;
pub mod mr;
pub mod multicast;
mod name;
mod namespace;
mod object;
pub mod pd;
pub mod port;
pub mod qp;
mod queue;
mod registration;
pub mod request;
mod roster;
pub mod srq;
mod statistics;
pub mod sysfs;
pub mod umem;
pub mod user;

pub use name::Name;
pub use namespace::Namespace;
pub use registration::{
    Placement,
    Provider,
    Registration, //
};

const __LOG_PREFIX: &[u8] = b"rdma\0";
