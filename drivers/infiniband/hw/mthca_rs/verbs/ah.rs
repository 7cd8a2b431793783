// SPDX-License-Identifier: GPL-2.0

//! The kernel's address handles. `libmthca` builds those of a process by itself.

use kernel::prelude::*;
use rdma::ah::{
    AhOps,
    Path, //
};

use super::{
    pd::Pd,
    Verbs, //
};
use crate::{
    hal::Av,
    hw::av::AddressVector,
    queue::Destination, //
};

/// Describes `path` to the card, whose one GID table holds `gids_per_port` for each port in turn.
#[inline(always)]
fn vector(path: &Path, pd: u32, static_rate: u8, gids_per_port: u32) -> AddressVector {
    let local = AddressVector {
        port: path.port,
        pd,
        path_bits: path.path_bits,
        dlid: path.dlid,
        log_max_message: AddressVector::MESSAGE_2048,
        static_rate,
        sl: path.sl,
        dgid: AddressVector::NO_GID,
        ..Default::default()
    };
    let Some(grh) = &path.grh else { return local };
    // CAST: The field is narrower than a byte, so only the low bits count.
    let first_gid = path.port.wrapping_sub(1).wrapping_mul(gids_per_port as u8);
    AddressVector {
        grh: true,
        gid_index: first_gid.wrapping_add(grh.sgid_index),
        hop_limit: grh.hop_limit,
        traffic_class: grh.traffic_class,
        flow_label: grh.flow_label,
        dgid: grh.dgid,
        ..local
    }
}

impl<'a> AhOps for Verbs<'a> {
    type Ah = Destination<'a>;

    #[inline(always)]
    fn create_ah(&self, pd: &Pd<'a>, path: &Path) -> Result<Destination<'a>> {
        let rate = self.encode_rate(path.port, path.rate);
        let vector = vector(path, pd.number(), rate, self.hca.limits.gid_table_len);
        Ok(Destination {
            av: Av::new(self.avs.as_deref(), pd, vector)?,
            path: *path,
        })
    }

    /// Reports the nearest rate that the card has, instead of the one that was asked for.
    fn query_ah(&self, ah: &Destination<'a>) -> Result<Path> {
        let Path { port, rate, .. } = ah.path;
        let code = self.encode_rate(port, rate);
        Ok(Path {
            rate: self.decode_rate(port, code),
            ..ah.path
        })
    }
}

#[cfg(mthca_kunit)]
#[kunit_tests(mthca_address_handles)]
mod tests {
    use rdma::ah::GlobalRoute;

    use super::*;
    use crate::hw::layout::Layout;

    #[test]
    fn a_local_path_has_the_gid_that_arbel_needs() {
        let path = Path {
            port: 1,
            dlid: 0x1234,
            sl: 3,
            path_bits: 5,
            ..Path::default()
        };
        assert_eq!(
            vector(&path, 0x42, 1, 32).to_words(),
            [0x0100_0042, 0x0005_1234, 0x3100, 0x3000_0000, 0, 0, 0, 2]
        );
    }

    #[test]
    fn a_global_path_counts_gids_across_ports_and_spills_nothing() {
        let path = Path {
            port: 2,
            dlid: 0xc001,
            grh: Some(GlobalRoute {
                dgid: [0xff; 16],
                flow_label: u32::MAX,
                sgid_index: 3,
                hop_limit: 0x40,
                ..GlobalRoute::default()
            }),
            ..Path::default()
        };
        let words = vector(&path, 0x42, 0, 32).to_words();
        assert_eq!(words[..4], [0x0200_0042, 0x0080_c001, 0x23_3040, 0xf_ffff]);
        assert_eq!(words[4..], [u32::MAX; 4]);
    }
}
