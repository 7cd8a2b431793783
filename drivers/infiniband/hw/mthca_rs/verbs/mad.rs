// SPDX-License-Identifier: GPL-2.0

//! Management datagrams, on their way to and from the firmware's agents.
//!
//! The firmware does not say what a subnet manager has changed, so the driver reads the requests
//! that it passes on, and raises the events itself.

mod rules;

use kernel::prelude::*;
use rdma::{
    ah::Path,
    event::PortEvent,
    mad::{
        Mad,
        MadOps,
        MadRequest,
        Outcome, //
    },
};
use rules::{
    Change,
    Route, //
};

use super::Verbs;
use crate::{
    cmd::{
        CommandError,
        MadIfc,
        Status, //
    },
    hw::mad::MadOrigin,
    log::debug,
    smp::{
        self,
        PortInfo, //
    },
    sys::trace, //
};

fn command(request: &MadRequest<'_>) -> MadIfc {
    let mut command = MadIfc::local(request.port, request.mad);
    if let Some(origin) = request.origin {
        let mut fields = MadOrigin {
            qpn: origin.local_qpn,
            source_qpn: origin.source_qpn,
            sl: origin.sl,
            has_grh: origin.global,
            path_bits: origin.path_bits,
            slid: origin.slid,
            pkey_index: origin.pkey_index,
            ..Default::default()
        };
        if let Some(grh) = origin.grh {
            fields.grh = *grh;
        }
        command.received(fields, !request.ignore_mkey, !request.ignore_bkey);
    }
    command
}

impl Verbs<'_> {
    /// Traps are repeated until they are repressed, so one that cannot be sent is dropped.
    fn forward_trap(&self, request: &MadRequest<'_>) -> Result<Outcome> {
        let manager = self.ports.lock(request.port)?.manager;
        let sent = manager
            .ok_or(EHOSTUNREACH)
            .and_then(|path| request.traps.send(path, request.mad));
        if let Err(error) = sent {
            let port = request.port;
            debug!(self.hca.dev(), "port {port}: trap dropped: {error:?}\n");
        }
        Ok(Outcome::Consumed)
    }

    fn ask_firmware(
        &self,
        request: &MadRequest<'_>,
        header: &smp::Header,
        response: &mut Mad,
    ) -> Result<Outcome> {
        let port = request.port;
        let change = Change::asked_by(header);
        let before = match change {
            Some(Change::PortInfo) => PortInfo::query(&self.hca, port).ok(),
            _ => None,
        };

        let answer = self.hca.cmd.run(command(request));
        // Even a request that is refused may have had part of its effect.
        if change.is_some() {
            self.ports.forget_tables();
        }
        *response = match answer {
            Err(CommandError::Status(Status::BadPacket)) => return Ok(Outcome::Ignored),
            answer => answer?.mad,
        };

        let notifier = self.events.device();
        match change.filter(|_| smp::parse::<smp::Header>(response).succeeded()) {
            Some(Change::PortInfo) => self.port_configured(request, before)?,
            Some(Change::Pkeys) => notifier.port_event(port, PortEvent::PkeyChange),
            Some(Change::Guids) => notifier.port_event(port, PortEvent::GidChange),
            None => {}
        }
        Ok(rules::finish(header, response, || self.node.description()))
    }

    fn trace_mad(
        &self,
        request: &MadRequest<'_>,
        header: &smp::Header,
        response: &Mad,
        outcome: Result<Outcome>,
    ) {
        let status = match outcome {
            Ok(Outcome::Reply) => smp::parse::<smp::Header>(response).status,
            _ => header.status,
        };
        let outcome: &dyn core::fmt::Debug = match &outcome {
            Ok(outcome) => outcome,
            Err(error) => error,
        };
        trace::Mad {
            dev: self.hca.dev(),
            port: request.port,
            slid: request.origin.map_or(0, |origin| origin.slid),
            class: header.class,
            method: header.method,
            attribute: header.attribute,
            modifier: header.modifier,
            transaction: header.transaction,
            status,
            outcome: fmt!("{:?}", outcome),
        }
        .emit();
    }

    /// Follows up a successful `Set(PortInfo)`.
    fn port_configured(&self, request: &MadRequest<'_>, before: Option<PortInfo>) -> Result {
        let port = request.port;
        let asked: PortInfo = smp::parse(&smp::payload(request.mad));
        // The failure has been logged, and the subnet manager is still owed its response.
        let after = self.refresh_rate(port).ok();
        self.ports.lock(port)?.manager = Some(Path {
            port,
            dlid: asked.sm_lid,
            sl: asked.sm_sl,
            ..Path::default()
        });
        for event in rules::port_events(before, &asked, after) {
            self.events.device().port_event(port, event);
        }
        Ok(())
    }
}

impl MadOps for Verbs<'_> {
    fn process_mad(&self, request: &MadRequest<'_>, response: &mut Mad) -> Result<Outcome> {
        let header = smp::parse(request.mad);
        let outcome = match Route::of(&header, request.origin.map(|origin| origin.slid)) {
            Route::Manager => self.forward_trap(request),
            Route::Firmware => self.ask_firmware(request, &header, response),
            Route::Elsewhere => Ok(Outcome::Ignored),
        };
        if trace::Mad::enabled() {
            self.trace_mad(request, &header, response, outcome);
        }
        outcome
    }
}
