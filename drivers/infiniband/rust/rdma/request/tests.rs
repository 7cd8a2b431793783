// SPDX-License-Identifier: GPL-2.0

//! Tests of the views, over lists built as a consumer builds them.

use core::mem::ManuallyDrop;

use super::*;

/// An `ib_atomic_wr`, which has room for an `ib_rdma_wr` too.
fn request(opcode: bindings::ib_wr_opcode) -> bindings::ib_atomic_wr {
    // SAFETY: The structure holds only integers and raw pointers.
    let mut raw: bindings::ib_atomic_wr = unsafe { core::mem::zeroed() };
    raw.wr.opcode = opcode;
    raw
}

/// Runs `post` as a connected QP would. Returns the result, and the request named as refused.
fn post(
    first: *const bindings::ib_send_wr,
    post: impl FnOnce(&mut SendRequests<'_, ()>) -> Result,
) -> (c_int, *const bindings::ib_send_wr) {
    let mut refused = ptr::null();
    // SAFETY: The structure holds only integers and raw pointers.
    let mut qp: bindings::ib_qp = unsafe { core::mem::zeroed() };
    qp.qp_type = bindings::IB_QPT_RC;
    // SAFETY: The tests pass whole lists, and read no more of the QP than its type.
    let result = unsafe { SendRequests::post(&mut qp, first, &mut refused, post) };
    (result, refused)
}

/// What `read` finds in a list of one.
fn view<T>(
    raw: &bindings::ib_atomic_wr,
    read: impl FnOnce(SendRequest<'_, ()>) -> Option<T>,
) -> Option<T> {
    let mut found = None;
    post(ptr::from_ref(raw).cast(), |list| {
        // SAFETY: The list has one request, which never completes.
        found = read(unsafe { SendRequest::first(&list.list) });
        Ok(())
    });
    found
}

#[kunit_tests(rdma_requests)]
mod suite {
    use super::*;

    #[test]
    fn the_first_request_not_taken_is_refused_whatever_the_provider_says() {
        let mut list = [(); 3].map(|()| request(bindings::IB_WR_SEND));
        let base = list.as_mut_ptr();
        let at = |index| base.wrapping_add(index).cast::<bindings::ib_send_wr>();
        // SAFETY: Both pointers are to elements of `list`, which is used only through `base`.
        unsafe { ((*at(0)).next, (*at(1)).next) = (at(1), at(2)) };

        let outcome = |taken, result| {
            post(at(0), |list| {
                // SAFETY: No more are taken than there are.
                (0..taken).for_each(|_| unsafe { list.list.pop() });
                result
            })
        };
        for taken in 0..3 {
            let refused = at(taken).cast_const();
            assert_eq!(outcome(taken, Err(ENOMEM)), (ENOMEM.to_errno(), refused));
            assert_eq!(outcome(taken, Ok(())), (EIO.to_errno(), refused));
        }
        assert_eq!(outcome(3, Ok(())), (0, ptr::null()));
        assert_eq!(outcome(3, Err(ENOMEM)), (0, ptr::null()));
    }

    #[test]
    fn a_gather_list_is_refused_unless_its_length_is_in_range() {
        let mut entries = [Sge::default(); 2];
        let mut raw = request(bindings::IB_WR_SEND);
        let length = |raw: &_| view(raw, |request| request.sges(2).map(<[_]>::len));
        assert_eq!(length(&raw), Some(0));

        raw.wr.sg_list = entries.as_mut_ptr().cast();
        for (count, expected) in [(2, Some(2)), (3, None), (-1, None), (c_int::MIN, None)] {
            raw.wr.num_sge = count;
            assert_eq!(length(&raw), expected);
        }
    }

    #[test]
    fn only_a_list_of_one_has_an_only_entry() {
        let mut entries = [1, 2].map(|lkey| Sge {
            lkey,
            ..Sge::default()
        });
        let (mut raw, first) = (request(bindings::IB_WR_SEND), entries[0]);
        raw.wr.sg_list = entries.as_mut_ptr().cast();
        for (count, expected) in [(1, Some(first)), (0, None), (2, None), (-1, None)] {
            raw.wr.num_sge = count;
            assert_eq!(view(&raw, |request| request.only_sge()), expected);
        }
    }

    #[test]
    fn each_opcode_finds_its_own_operands() {
        let remote = |rkey| Remote { address: 1, rkey };
        // The key of an `ib_rdma_wr` lies where the first operand of an atomic does.
        let operand = 0x0000_0002_0000_0002;
        let immediate = 0x0a0b_0c0d;
        let compare_swap = Operation::CompareSwap {
            remote: remote(4),
            compare: operand,
            swap: 3,
        };
        let fetch_add = Operation::FetchAdd {
            remote: remote(4),
            add: operand,
        };
        let send_immediate = Operation::SendWithImmediate(immediate);
        let write_immediate = Operation::WriteWithImmediate(remote(2), immediate);
        for (opcode, expected) in [
            (bindings::IB_WR_SEND, Some(Operation::Send)),
            (bindings::IB_WR_SEND_WITH_IMM, Some(send_immediate)),
            (
                bindings::IB_WR_RDMA_WRITE,
                Some(Operation::Write(remote(2))),
            ),
            (bindings::IB_WR_RDMA_WRITE_WITH_IMM, Some(write_immediate)),
            (bindings::IB_WR_RDMA_READ, Some(Operation::Read(remote(2)))),
            (bindings::IB_WR_ATOMIC_CMP_AND_SWP, Some(compare_swap)),
            (bindings::IB_WR_ATOMIC_FETCH_AND_ADD, Some(fetch_add)),
            (bindings::IB_WR_REG_MR, None),
        ] {
            let mut raw = request(opcode);
            (raw.remote_addr, raw.compare_add, raw.swap, raw.rkey) = (1, operand, 3, 4);
            raw.wr.ex.imm_data = ManuallyDrop::new(u32::from_ne_bytes([0x0a, 0x0b, 0x0c, 0x0d]));
            assert_eq!(view(&raw, |request| request.operation()), expected);
            assert!(view(&raw, |request| request.datagram().map(drop)).is_none());
        }
    }
}
