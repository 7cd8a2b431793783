// SPDX-License-Identifier: GPL-2.0

//! A device offers what it has asked for, and no more.

use super::*;
use crate::{
    ah::AhOps,
    context::ContextOps,
    device::DeviceOps,
    fake::{
        consumer::Rig,
        Fake, //
    },
    port::{
        PortChange,
        PortOps, //
    },
    qp::QpOps,
    srq::SrqOps, //
};

fn library(driver_id: u32) -> UserLibrary {
    UserLibrary {
        driver_id,
        abi_version: 7,
        legacy_binding: false,
    }
}

fn register(options: Options<'_, Fake>) -> Result<Rig> {
    Rig::with(&Fake::new()?, options)
}

#[kunit_tests(rdma_options)]
mod suite {
    use super::*;

    #[test]
    fn optional_operations_are_there_only_on_request() -> Result {
        let offers = |options| {
            let rig = register(options)?;
            let ops = rig.ops();
            let optional = [ops.alloc_ucontext.is_some(), ops.attach_mcast.is_some()];
            Ok::<_, Error>((optional, ops.process_mad.is_some(), ops.uverbs_abi_ver))
        };
        let user = library(bindings::RDMA_DRIVER_UNKNOWN);
        assert_eq!(offers(Fake::options()?)?, ([false, false], false, 0));
        assert_eq!(
            offers(Fake::options()?.multicast())?,
            ([false, true], false, 0)
        );
        assert_eq!(
            offers(Fake::options()?.user_verbs(user))?,
            ([true, false], false, 7)
        );
        Ok(())
    }

    #[test]
    fn a_device_cannot_pass_for_one_that_the_core_looks_into() -> Result {
        for id in [bindings::RDMA_DRIVER_RXE, bindings::RDMA_DRIVER_SIW] {
            assert_eq!(
                register(Fake::options()?.user_verbs(library(id))).err(),
                Some(EINVAL)
            );
        }
        Ok(())
    }

    #[test]
    fn a_device_must_take_a_scatter_entry() -> Result {
        let (fake, options) = (Fake::new()?, Fake::options()?);
        let script = |call: crate::fake::Call<'_, '_>| {
            if let crate::fake::Call::QueryDevice(attributes) = call {
                attributes.max_sges = 0;
            }
            Ok(())
        };
        let result = fake.during(script, || Rig::with(&fake, options));
        assert_eq!(result.err(), Some(EINVAL));
        Ok(())
    }

    #[test]
    fn traps_need_management() -> Result {
        assert_eq!(register(Fake::options()?.traps()).err(), Some(EINVAL));
        assert_eq!(Fake::options()?.traps().mad().check(), Ok(()));
        Ok(())
    }

    #[test]
    fn a_name_and_a_notifier_are_free_again_once_their_device_has_gone() -> Result {
        let (name, notifier) = (Name::exact(c"fake")?, DeviceNotifier::new()?);
        let module = Fake::options()?.module;
        let named = || Options::new(module, name);
        let first = register(named().events(notifier.clone()))?;
        assert_eq!(register(named()).err(), Some(ENFILE));
        assert_eq!(
            register(Fake::options()?.events(notifier.clone())).err(),
            Some(EBUSY)
        );
        drop(first);
        assert!(register(named().events(notifier).attributes(&[])).is_ok());
        Ok(())
    }

    #[test]
    fn what_a_provider_leaves_out_is_not_supported() -> Result {
        let fake = Fake::new()?;
        let change = PortChange {
            set_capabilities: 0,
            clear_capabilities: 0,
            reset_qkey_violations: true,
        };
        for error in [
            fake.set_node_description(&[0; _]).err(),
            fake.modify_port(1, change).err(),
            fake.map(&(), 0, 1).err(),
            fake.create_ah(&(), &ah::Path::default()).err(),
            fake.query_ah(&()).err(),
            fake.query_qp(&()).err(),
            fake.arm_srq(&(), 1).err(),
            fake.query_srq(&()).err(),
        ] {
            assert_eq!(error, Some(EOPNOTSUPP));
        }
        Ok(())
    }

    #[test]
    fn only_a_consumer_that_asks_is_told_of_missed_events() -> Result {
        use bindings::ib_cq_notify_flags as Flags;

        let rig = Rig::software()?;
        let cq = rig.cq()?;
        let asking = Flags(Flags::IB_CQ_NEXT_COMP.0 | Flags::IB_CQ_REPORT_MISSED_EVENTS.0);
        assert_eq!(cq.arm(asking)?, 0);
        rig.fake().set_pending();
        assert_eq!((cq.arm(Flags::IB_CQ_NEXT_COMP)?, cq.arm(asking)?), (0, 1));
        Ok(())
    }
}
