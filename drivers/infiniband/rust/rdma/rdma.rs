// SPDX-License-Identifier: GPL-2.0

//! A safe interface for RDMA providers.
