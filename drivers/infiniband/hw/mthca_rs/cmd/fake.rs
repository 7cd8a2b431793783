// SPDX-License-Identifier: GPL-2.0

//! A card for tests.
