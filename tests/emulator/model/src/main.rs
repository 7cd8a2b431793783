// SPDX-License-Identifier: GPL-2.0

//! Serves modelled cards to QEMU.

use std::{
    fs::{self, File, OpenOptions},
    os::unix::net::UnixListener,
    panic::{self, AssertUnwindSafe},
    path::{Path, PathBuf},
    sync::mpsc,
    thread,
    time::Instant,
};

use anyhow::{anyhow, Context, Result};
use card_model::{
    server::{self, Shared},
    Bench, Category, End, Outputs, Recording, Variant, Wiring,
};
use clap::{value_parser, Parser};
use fabric::Capture;

/// A vfio-user model of InfiniHost cards, and of the switches and cables between them.
#[derive(Parser)]
struct Arguments {
    /// A card and the socket to serve it on: sinai, sinai-old, arbel, arbel-compat or tavor
    #[arg(long = "card", value_name = "KIND[,OPTION]...=SOCKET", required = true, value_parser = card)]
    cards: Vec<(Variant, PathBuf)>,
    /// A switch with so many ports
    #[arg(long = "switch", value_name = "PORTS")]
    switches: Vec<u8>,
    /// A cable, as in card0:1=switch0:3 [default: every card to switch 0, or to the other card]
    #[arg(long = "cable", value_name = "END=END", value_parser = cable)]
    cables: Vec<[End; 2]>,
    /// What decides when and how the cards take their liberties
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u32).range(..=1 << 31))]
    seed: u32,
    /// A hardware report, whose cards' answers the cards are to give
    #[arg(long, value_name = "FILE")]
    replay: Option<PathBuf>,
    /// Where to append a line for each broken rule
    #[arg(long, value_name = "FILE")]
    violations: PathBuf,
    /// Where to take requests for status and faults
    #[arg(long, value_name = "SOCKET")]
    control: PathBuf,
    /// Where to log what the cards do
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// What to log
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        default_value = "error"
    )]
    log_categories: Vec<Category>,
    /// Where to capture the packets on the cables
    #[arg(long, value_name = "FILE")]
    pcap: Option<PathBuf>,
    /// Where to record what the cards are told, as lines of JSON
    #[arg(long, value_name = "FILE")]
    transcript: Option<PathBuf>,
}

fn card(text: &str) -> Result<(Variant, PathBuf)> {
    let (kind, socket) = text.split_once('=').context("the form is KIND=SOCKET")?;
    Ok((kind.parse()?, socket.into()))
}

fn cable(text: &str) -> Result<[End; 2]> {
    let (first, second) = text.split_once('=').context("the form is END=END")?;
    Ok([first.parse()?, second.parse()?])
}

fn cannot(verb: &str, path: &Path) -> String {
    format!("cannot {verb} {}", path.display())
}

fn append(path: &Path) -> Result<File> {
    OpenOptions::new()
        .create(true)
        .append(true)
        .open(path)
        .with_context(|| cannot("write", path))
}

fn recording(path: &Path) -> Result<Recording> {
    let bytes = fs::read(path).with_context(|| cannot("read", path))?;
    Recording::parse(&path.to_string_lossy(), &String::from_utf8_lossy(&bytes))
}

fn main() -> Result<()> {
    let mut arguments = Arguments::parse();
    let recording = arguments.replay.as_deref().map(recording).transpose()?;
    for (index, (variant, _)) in arguments.cards.iter_mut().enumerate() {
        variant.seed = arguments.seed;
        if let Some(recording) = &recording {
            recording.apply(index, variant)?;
        }
    }
    let variants: Vec<_> = arguments.cards.iter().map(|card| card.0.clone()).collect();
    let wiring = Wiring::new(&variants, arguments.switches, arguments.cables)?;
    let outputs = Outputs {
        violations: append(&arguments.violations)?,
        log: arguments.log.as_deref().map(append).transpose()?,
        categories: arguments.log_categories,
        transcript: arguments.transcript.as_deref().map(append).transpose()?,
        start: Instant::now(),
    };
    let capture = |path| Capture::create(path).with_context(|| cannot("write", path));
    let capture = arguments.pcap.as_deref().map(capture).transpose()?;
    let listen = |(variant, socket): &(Variant, PathBuf)| {
        server::listen(socket, variant).with_context(|| cannot("listen on", socket))
    };
    let servers: Vec<_> = arguments.cards.iter().map(listen).collect::<Result<_>>()?;
    let control = &arguments.control;
    let control = UnixListener::bind(control).with_context(|| cannot("listen on", control))?;

    let shared = Shared::new(Bench::new(variants, wiring, outputs, capture));
    shared.serve_control(control);
    println!("ready");
    let (ended, first_end) = mpsc::channel();
    for (card, server) in servers.into_iter().enumerate() {
        let (shared, ended) = (shared.clone(), ended.clone());
        thread::spawn(move || {
            let serve = AssertUnwindSafe(|| shared.serve_card(card, &server));
            let result = panic::catch_unwind(serve).map_err(|_| anyhow!("its thread panicked"));
            let result = result.and_then(|served| Ok(served?));
            ended.send(result.with_context(|| format!("card {card}")))
        });
    }
    let result = first_end.recv()?;
    // Another card's thread may be waiting for a host, and so never remove its socket.
    for (_, socket) in &arguments.cards {
        fs::remove_file(socket).ok();
    }
    result
}
