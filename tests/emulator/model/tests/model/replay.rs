// SPDX-License-Identifier: GPL-2.0

//! Cards that take their values from a hardware report.

use card_model::{
    layout::{query_adapter, query_ddr, query_dev_lim as limit, query_fw, Field},
    Recording, Space, Variant,
};

use crate::{queues::*, rig::*};

const COMMANDS: [(&str, u32); 4] = [
    ("QUERY_FW", QUERY_FW),
    ("QUERY_DEV_LIM", QUERY_DEV_LIM),
    ("QUERY_ADAPTER", QUERY_ADAPTER),
    ("QUERY_DDR", QUERY_DDR),
];
const CARD: &str = "0000:0a:00.0";

type Answers = Vec<Vec<u8>>;

fn ask(rig: &mut Rig) -> Answers {
    let count = if rig.memfree { 3 } else { 4 };
    let answer = |&(_, opcode)| rig.must(opcode, 0, &[])[..256].to_vec();
    COMMANDS[..count].iter().map(answer).collect()
}

/// A card's answers, with some fields of the Nth changed.
fn answers(kind: &str, changes: &[(usize, Field, u64)]) -> Answers {
    let mut rig = Rig::new(kind);
    rig.start_firmware();
    let mut answers = ask(&mut rig);
    for &(which, field, value) in changes {
        field.set(&mut answers[which], value);
    }
    answers
}

/// The answers start on line 2.
fn report(address: &str, answers: &Answers) -> String {
    let mut text = String::from("The answer to QUERY_FW and others:\n");
    for ((name, _), answer) in COMMANDS.iter().zip(answers) {
        for (row, bytes) in answer.chunks(32).enumerate() {
            let words: Vec<_> = bytes.chunks(4).map(card_model::layout::hex).collect();
            text += &format!(
                "answer {address} {name} {:03x}: {}\n",
                row * 32,
                words.join(" ")
            );
        }
    }
    text + "2 passed, 0 failed\n"
}

fn replay(kind: &str, text: &str) -> Result<Vec<Variant>, String> {
    let card = |index| {
        let mut variant = kind.parse()?;
        Recording::parse("report.txt", text)?.apply(index, &mut variant)?;
        anyhow::Ok(variant)
    };
    (0..2)
        .map(card)
        .collect::<Result<_, _>>()
        .map_err(|error| error.to_string())
}

fn replayed(kind: &str, text: &str) -> Rig {
    Rig::with_cards(replay(kind, text).unwrap(), MEMORY)
}

#[test]
fn a_card_answers_as_recorded_and_works() {
    for kind in ["sinai", "arbel", "arbel-compat", "tavor"] {
        let recorded = answers(
            kind,
            &[
                (0, query_fw::FW_REV_SUBMINOR, 77),
                (1, limit::LOG2_RSVD_QPS, 5),
                (1, Field::word(0xf0), 0x1234_5678),
                (2, query_adapter::INTAPIN, 7),
                (2, Field::word(0xf8), 0x4142_4344),
            ],
        );
        let mut rig = replayed(kind, &report(CARD, &recorded));
        rig.bring_up();
        assert_eq!(ask(&mut rig), recorded);
        let (mut a, _) = rig.pair(RC);
        rig.send(&mut a, &[rig.nothing()]);
        assert_eq!(rig.results(&mut a), [(a.send_wqe(0), 0)]);
        let second = rig.control("status 1");
        assert!(second["firmware"].as_str().unwrap().ends_with(".77"));
        assert_eq!(second["limits"]["log2_rsvd_qps"], 5);
        rig.assert_clean();
    }
}

#[test]
fn a_driver_is_held_to_the_recorded_limits() {
    let recorded = answers("tavor", &[(1, limit::LOG2_RSVD_MRWS, 5)]);
    let mut rig = replayed("tavor", &report(CARD, &recorded));
    rig.open();
    rig.must(SW2HW_MPT, 32, &rig.region(32));
    assert_eq!(rig.command(SW2HW_MPT, 31, &rig.region(31)), Err(5));
}

#[test]
fn each_card_takes_its_own_lines() {
    let text = [("0000:82:00.0", 1), ("0000:03:00.0", 2)]
        .map(|(card, ports)| report(card, &answers("tavor", &[(1, limit::NUM_PORTS, ports)])));
    let cards = replay("tavor", &text.concat()).unwrap();
    assert_eq!([cards[0].ports, cards[1].ports], [1, 2]);
}

#[test]
fn addresses_move_to_where_the_bars_are() {
    const FAR: u64 = 0x38_0000_0000;
    let recorded = answers(
        "tavor",
        &[
            (0, query_fw::ERROR_BUF_START, 0xfbd0_1230),
            (0, query_fw::FW_BASE_ADDR, FAR + 0x0f80_0000),
            (0, query_fw::FW_END_ADDR, FAR + 0x0fef_ffff),
            (3, query_ddr::START_ADR, FAR),
            (3, query_ddr::END_ADR, FAR + 0x0fff_ffff),
        ],
    );
    let mut rig = replayed("tavor", &report(CARD, &recorded));
    rig.open();
    let given = ask(&mut rig);
    let firmware = [
        query_fw::ERROR_BUF_START,
        query_fw::FW_BASE_ADDR,
        query_fw::FW_END_ADDR,
    ];
    let expected = [0xc000_1230, DDR + 0x0f80_0000, DDR + 0x0fef_ffff];
    assert_eq!(firmware.map(|it| it.get64(&given[0])), expected);
    assert_eq!(query_ddr::END_ADR.get64(&given[3]), DDR + 0x0fff_ffff);
    assert_eq!(rig.read(Space::Ddr, 0x0fff_fffc, 4), [0; 4]);
    rig.control("fault 0 fatal type 5");
    assert_eq!(rig.read(Space::Registers, 0x1230, 4)[0], 5);
    rig.assert_clean();
}

#[test]
fn a_report_survives_mail_and_editors() {
    let text = report(CARD, &answers("tavor", &[(1, limit::LOG2_RSVD_CQS, 3)]));
    let each_line = |change: &dyn Fn(&str) -> String| text.lines().map(change).collect::<String>();
    let expected = format!("{:?}", replay("tavor", &text).unwrap());
    for mangled in [
        text.replace('\n', "\r\n"),
        text.replace('\n', "\r"),
        text.replace('\n', " \n\n"),
        text.replace(' ', "\u{a0}\t"),
        text.to_uppercase(),
        text.to_lowercase(),
        text.repeat(2),
        text.replacen("0000:0a", "0A", 5),
        format!("\u{feff}{}", &text[text.find("answer 0").unwrap()..]),
        text.lines().rev().collect::<Vec<_>>().join("\n"),
        each_line(&|line| format!("> >    {line}\n")),
        each_line(&|line| match line.rmatch_indices(' ').nth(4) {
            Some((at, _)) => format!("> {}\n> {}\n", &line[..at], &line[at..]),
            None => format!("{line}\n"),
        }),
    ] {
        assert_eq!(
            format!("{:?}", replay("tavor", &mangled).unwrap()),
            expected
        );
    }
}

#[track_caller]
fn assert_refused(kind: &str, text: &str, line: usize, why: &str) {
    let message = replay(kind, text).unwrap_err();
    let named = message.starts_with(&format!("report.txt:{line}: "));
    assert!(named && message.contains(why), "{message}");
}

#[test]
fn a_damaged_line_is_named() {
    let text = report(CARD, &answers("tavor", &[]));
    let third = text.lines().nth(2).unwrap();
    let short = &third[..third.len() - 9];
    for (replacement, line, why) in [
        (short.to_string(), 3, "7 words"),
        (format!("{third} 00000000"), 3, "9 words"),
        (format!("{short} 1234567"), 3, "`1234567`"),
        (format!("{short} +1234567"), 3, "`+1234567`"),
        (format!("{short} 1234567O"), 3, "`1234567O`"),
        (third.replace("020:", "024:"), 3, "`024:`"),
        (third.replace("020:", "100:"), 3, "`100:`"),
        (third.replace("_FW", "_FM"), 3, "`QUERY_FM`"),
        (third.replace(CARD, "mthca0"), 3, "`mthca0`"),
        (format!("{third}\n{short} 01020304"), 4, "line 3 has other"),
        (String::new(), 2, "offset 020 is missing"),
    ] {
        assert_refused("tavor", &text.replace(third, &replacement), line, why);
    }
}

#[test]
fn a_report_that_is_cut_anywhere_is_refused() {
    let text = report(CARD, &answers("tavor", &[]));
    for length in 0..text.rfind("\n2 passed").unwrap() {
        assert!(replay("tavor", &text[..length])
            .unwrap_err()
            .starts_with("report.txt:"));
    }
}

#[test]
fn what_the_model_cannot_be_is_refused() {
    for (recorded, kind) in [
        ("sinai", "tavor"),
        ("tavor", "arbel-compat"),
        ("arbel", "sinai"),
    ] {
        let text = report(CARD, &answers(recorded, &[]));
        assert_refused(kind, &text, 2, &format!("`--card {recorded}`"));
    }
    for (kind, change, line, why) in [
        ("sinai", (0, query_fw::FW_REV_MAJOR, 9), 2, "firmware 9.x"),
        (
            "sinai",
            (0, query_fw::EQ_ARM_BASE_ADDR, 0x80680),
            4,
            "overlaps",
        ),
        (
            "sinai",
            (0, query_fw::ERROR_BUF_SIZE, 1 << 30),
            3,
            "leaves BAR0",
        ),
        ("sinai", (1, limit::NUM_PORTS, 3), 11, "num_ports is 3"),
        (
            "sinai",
            (1, limit::QPC_ENTRY_SZ, 128),
            14,
            "qpc_entry_sz is 128",
        ),
        (
            "tavor",
            (0, query_fw::FW_BASE_ADDR, 0),
            3,
            "outside the DDR",
        ),
        ("tavor", (3, query_ddr::END_ADR, u64::MAX), 26, "2 GiB"),
    ] {
        assert_refused(kind, &report(CARD, &answers(kind, &[change])), line, why);
    }
}
