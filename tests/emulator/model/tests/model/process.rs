// SPDX-License-Identifier: GPL-2.0

//! The program itself, as QEMU and the lab see it.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::{
        fd::AsRawFd,
        unix::{fs::FileExt, net::UnixStream},
    },
    process::{Child, Command, Stdio},
};

use card_model::layout::{hcr, query_fw};
use vfio_bindings::bindings::vfio::{
    VFIO_PCI_BAR0_REGION_INDEX as BAR0, VFIO_PCI_BAR2_REGION_INDEX as BAR2,
    VFIO_PCI_CONFIG_REGION_INDEX as CONFIG,
};
use vfio_user::Client;
use vmm_sys_util::{tempdir::TempDir, tempfile::TempFile};

use crate::rig::{HCR, MEMORY, PAGE, QUERY_FW};

/// Keeps a failed test from leaving the model behind.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

fn model(folder: &TempDir, card: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_card-model"));
    command.current_dir(folder.as_path());
    command.args([
        "--card",
        card,
        "--violations",
        "violations",
        "--control",
        "control",
    ]);
    command
}

fn first_line(stream: impl std::io::Read) -> String {
    BufReader::new(stream).lines().next().unwrap().unwrap()
}

#[test]
fn it_serves_a_card_until_the_host_leaves() {
    let folder = TempDir::new().unwrap();
    let path = |name| folder.as_path().join(name);
    let child = model(&folder, "arbel,worst-case=a card")
        .args(["--seed", "2147483648"])
        .stdout(Stdio::piped())
        .spawn();
    let mut running = Running(child.unwrap());
    assert_eq!(first_line(running.0.stdout.take().unwrap()), "ready");

    let mut host = Client::new(&path("a card")).unwrap();
    assert_eq!(
        [BAR0, BAR2].map(|bar| host.region(bar).unwrap().size),
        [1 << 20, 8 << 20]
    );
    let memory = TempFile::new().unwrap();
    memory.as_file().set_len(PAGE).unwrap();
    host.dma_map(0, MEMORY, PAGE, memory.as_file().as_raw_fd())
        .unwrap();
    for (offset, value) in [(0x10, 0xc000_0000u32), (4, 6)] {
        host.region_write(CONFIG, offset, &value.to_le_bytes())
            .unwrap();
    }

    let mut register = build!(hcr {
        OPCODE: QUERY_FW,
        OUT_PARAM: MEMORY,
        GO: 1
    });
    host.region_write(BAR0, HCR, &register).unwrap();
    let finished = (0..100_000).any(|_| {
        host.region_read(BAR0, HCR, &mut register).unwrap();
        !hcr::GO.is_set(&register)
    });
    assert!(finished);
    let mut result = [0; query_fw::SIZE];
    memory.as_file().read_exact_at(&mut result, 0).unwrap();
    assert_eq!(query_fw::FW_REV_MAJOR.get(&result), 5);

    let mut control = UnixStream::connect(path("control")).unwrap();
    control.write_all(b"status 0\n").unwrap();
    let status: serde_json::Value = serde_json::from_str(&first_line(control)).unwrap();
    assert_eq!(status["commands"]["by_name"]["QUERY_FW"], 1);
    assert_eq!(status["worst_case"], true);
    assert_eq!(status["seed"], 1u32 << 31);

    host.region_write(BAR0, 0x100, &[0; 4]).unwrap();
    assert!(fs::read_to_string(path("violations"))
        .unwrap()
        .starts_with("card 0: register: "));
    drop(host);
    assert!(running.0.wait().unwrap().success());
}

#[test]
fn a_host_may_return_while_the_other_stays() {
    let folder = TempDir::new().unwrap();
    let child = model(&folder, "tavor=first")
        .args(["--card", "sinai=second"])
        .stdout(Stdio::piped())
        .spawn();
    let mut running = Running(child.unwrap());
    assert_eq!(first_line(running.0.stdout.take().unwrap()), "ready");

    let connect = |name| Client::new(&folder.as_path().join(name)).unwrap();
    let command = |host: &mut Client| {
        let mut word = [0; 2];
        host.region_read(CONFIG, 4, &mut word).unwrap();
        u16::from_le_bytes(word)
    };
    let mut hosts = ["first", "second"].map(connect);
    for host in &mut hosts {
        host.region_write(CONFIG, 4, &[6, 0]).unwrap();
        assert_eq!(command(host), 6);
    }
    let [mut staying, leaving] = hosts;
    drop(leaving);
    let mut returned = connect("second");
    assert_eq!([&mut staying, &mut returned].map(command), [6, 0]);
    drop((staying, returned));
    assert!(running.0.wait().unwrap().success());
}

#[test]
fn it_takes_many_cards_switches_and_cables() {
    let folder = TempDir::new().unwrap();
    let child = model(&folder, "sinai=0")
        .args((1..8).map(|card| format!("--card=tavor={card}")))
        .args([
            "--switch=4",
            "--switch=254",
            "--cable=switch0:4=switch1:254",
        ])
        .arg("--cable=card7:2=switch1:1")
        .stdout(Stdio::piped())
        .spawn();
    let mut running = Running(child.unwrap());
    assert_eq!(first_line(running.0.stdout.take().unwrap()), "ready");
    let ask = |request: &str| -> serde_json::Value {
        let mut control = UnixStream::connect(folder.as_path().join("control")).unwrap();
        writeln!(control, "{request}").unwrap();
        serde_json::from_str(&first_line(control)).unwrap()
    };
    assert_eq!(ask("cable status card7:2")["ok"], true);
    assert_eq!(ask("switch 1 status")["ports"][254]["state"], "Init");
}

#[test]
fn it_refuses_a_card_that_does_not_exist() {
    let folder = TempDir::new().unwrap();
    for (card, mistake) in [
        ("hermon=socket", "`hermon`"),
        ("sinai,hidden-ddr=socket", "`hidden-ddr`"),
    ] {
        let output = model(&folder, card).output().unwrap();
        assert!(!output.status.success());
        assert!(String::from_utf8(output.stderr).unwrap().contains(mistake));
    }
}

#[test]
fn it_refuses_a_seed_out_of_range() {
    let folder = TempDir::new().unwrap();
    for seed in ["2147483649", "-1", "one"] {
        let mut command = model(&folder, "sinai=socket");
        let output = command.arg(format!("--seed={seed}")).output().unwrap();
        assert!(!output.status.success());
        assert!(String::from_utf8(output.stderr).unwrap().contains(seed));
    }
}

#[test]
fn it_names_the_report_that_it_cannot_replay() {
    let folder = TempDir::new().unwrap();
    let text = b"caf\xe9\nanswer 0000:03:00.0 QUERY_FW 000: 00000001\n";
    fs::write(folder.as_path().join("short"), text).unwrap();
    for (file, message) in [("short", "short:2: "), ("absent", "cannot read absent")] {
        let mut command = model(&folder, "sinai=socket");
        let output = command.args(["--replay", file]).output().unwrap();
        assert!(!output.status.success());
        assert!(String::from_utf8(output.stderr).unwrap().contains(message));
    }
}
