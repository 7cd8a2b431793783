// SPDX-License-Identifier: GPL-2.0

//! What `layout!` accepts, and how it prints.

use super::*;
use crate::hw::layout::layout;

layout! {
    /// Has an array of each kind.
    struct Arrays[0x0c] {
        /// Bytes.
        name: [u8; 4] = 0x00,
        /// Words.
        list: [u32; 2] = 0x04,
    }
}

#[kunit_tests(mthca_hw_places)]
mod suite {
    use super::*;
    use crate::hw::layout::BitRange;
    use kernel::str::CString;

    #[test]
    fn fields_fit_only_in_order_and_apart() {
        let word = BitRange::new::<u32>;
        let (high, flag, low) = (word(0, &[31, 9]), word(0, &[8]), word(0, &[8, 0]));
        let address = BitRange::new::<u64>(4, &[]);

        assert!(BitRange::fit(&[high, flag, address], 12));
        assert!(BitRange::fit(&[high, low], 4));
        assert!(!BitRange::fit(&[flag, low], 4));
        assert!(!BitRange::fit(&[low, high], 4));
        assert!(!BitRange::fit(&[high, address], 8));
    }

    #[test]
    fn arrays_are_printed_in_hexadecimal() -> Result {
        let text = CString::try_from_fmt(fmt!("{}", Arrays::from_words(&[0x01ab_00ff, 10, 255])))?;
        assert_eq!(text.to_str()?, "name=01ab00ff list=[a, ff]");
        Ok(())
    }
}
