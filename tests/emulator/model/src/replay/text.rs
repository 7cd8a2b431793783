// SPDX-License-Identifier: GPL-2.0

//! Finding the cards' answers in the text of a hardware report.

use std::{collections::BTreeMap, fmt::Display};

use anyhow::{anyhow, Error, Result};

use crate::answers::{Answer, ANSWER_SIZE};

pub const COMMANDS: [&str; 4] = ["QUERY_FW", "QUERY_DEV_LIM", "QUERY_ADAPTER", "QUERY_DDR"];
/// The bytes on a line.
const ROW: usize = 32;
const WORDS: usize = ROW / 4;
/// A driver sends this only to a card that has started. `none` stands for an answer of zeros.
const OPTIONAL: &str = "QUERY_ADAPTER";

/// The lines about one card.
#[derive(Debug)]
pub struct Transcript {
    file: String,
    pub address: String,
    last_line: usize,
    /// By command and offset, the number of the line and its bytes.
    rows: BTreeMap<(&'static str, usize), (usize, Vec<u8>)>,
}

fn complain(file: &str, line: usize, text: impl Display) -> Error {
    anyhow!("{file}:{line}: {text}")
}

fn is_hex(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A PCI address in its long form.
fn pci_address(word: &str) -> Option<String> {
    let parts: Vec<_> = word.split([':', '.']).collect();
    let valid = word.contains('.') && parts.iter().all(|part| !part.is_empty() && is_hex(part));
    match parts.len() {
        3 if valid => Some(format!("0000:{}", word.to_lowercase())),
        4 if valid => Some(word.to_lowercase()),
        _ => None,
    }
}

/// The words of a line, without a byte order mark or a mailer's quoting.
fn words(line: &str) -> Vec<&str> {
    let between = |character: char| character.is_whitespace() || "\u{feff}>".contains(character);
    line.split(between).filter(|it| !it.is_empty()).collect()
}

/// What follows `answer`, unless that is a word of some sentence.
fn after_keyword<'a>(words: &'a [&'a str]) -> Option<&'a [&'a str]> {
    let keyword = words
        .iter()
        .position(|it| it.eq_ignore_ascii_case("answer"))?;
    let rest = &words[keyword + 1..];
    let is_command = |word: &&str| word.to_uppercase().starts_with("QUERY_");
    let signs = [
        rest.first().is_some_and(|word| pci_address(word).is_some()),
        rest.iter().take(2).any(is_command),
        rest.iter()
            .take(3)
            .any(|word| word.strip_suffix(':').is_some_and(is_hex)),
    ];
    (signs.iter().filter(|&&sign| sign).count() >= 2).then_some(rest)
}

/// What a line says: one row of an answer, or all of one that is `none`.
struct Part {
    address: String,
    command: &'static str,
    offset: usize,
    bytes: Vec<u8>,
}

fn parse_part(fields: &[&str]) -> Result<Part, String> {
    let [address, command, offset, words @ ..] = fields else {
        return Err("the form is `answer PCI-ADDRESS COMMAND OFFSET: WORD...`".into());
    };
    let address = pci_address(address).ok_or(format!("`{address}` is not a PCI address"))?;
    let command = COMMANDS
        .into_iter()
        .find(|known| known.eq_ignore_ascii_case(command))
        .ok_or(format!("`{command}` is none of {}", COMMANDS.join(", ")))?;
    let part = |offset, bytes| Part {
        address,
        command,
        offset,
        bytes,
    };
    if command == OPTIONAL && offset.eq_ignore_ascii_case("none") && words.is_empty() {
        return Ok(part(0, vec![0; ANSWER_SIZE]));
    }
    let offset = usize::from_str_radix(offset.trim_end_matches(':'), 16)
        .ok()
        .filter(|offset| offset % ROW == 0 && *offset < ANSWER_SIZE)
        .ok_or(format!(
            "`{offset}` is not one of the offsets 000, 020 ... 0e0"
        ))?;
    let mut bytes = Vec::new();
    for word in words {
        let value = u32::from_str_radix(word, 16)
            .ok()
            .filter(|_| word.len() == 8 && is_hex(word));
        bytes.extend(
            value
                .ok_or(format!("`{word}` is not a word of 8 hex digits"))?
                .to_be_bytes(),
        );
    }
    if words.len() != WORDS {
        return Err(format!("there are {} words, not {WORDS}", words.len()));
    }
    Ok(part(offset, bytes))
}

/// The cards, in the order in which the text first names them.
pub fn parse(file: &str, text: &str) -> Result<Vec<Transcript>> {
    let text = text.replace("\r\n", "\n");
    let mut lines = (1..).zip(text.split(['\n', '\r']).map(words)).peekable();
    let mut cards: Vec<Transcript> = Vec::new();
    while let Some((line, words)) = lines.next() {
        let Some(mut fields) = after_keyword(&words).map(<[_]>::to_vec) else {
            continue;
        };
        // A mailer may have wrapped the line.
        while let Some((_, more)) = lines.next_if(|(_, more)| {
            fields.len() < 3 + WORDS && !more.is_empty() && more.iter().all(|it| is_hex(it))
        }) {
            fields.extend(more);
        }
        let part = parse_part(&fields).map_err(|text| complain(file, line, text))?;
        let known = cards.iter().position(|card| card.address == part.address);
        let index = known.unwrap_or(cards.len());
        if known.is_none() {
            cards.push(Transcript {
                file: file.into(),
                address: part.address,
                last_line: line,
                rows: BTreeMap::new(),
            });
        }
        cards[index].last_line = line;
        for (row, offset) in part.bytes.chunks(ROW).zip((part.offset..).step_by(ROW)) {
            let slot = cards[index].rows.entry((part.command, offset));
            let (earlier, bytes) = slot.or_insert((line, row.to_vec()));
            if bytes != row {
                let text = format!("line {earlier} has other words for this offset");
                return Err(complain(file, line, text));
            }
        }
    }
    Ok(cards)
}

impl Transcript {
    pub fn has(&self, command: &str) -> bool {
        self.rows.keys().any(|key| key.0 == command)
    }

    /// An error that names the line with this byte of an answer, or else the nearest one.
    pub fn complain(&self, command: &str, offset: usize, text: impl Display) -> Error {
        let rows = self.rows.iter().filter(|(key, _)| key.0 == command);
        let nearest = rows.min_by_key(|(key, _)| key.1.abs_diff(offset - offset % ROW));
        let line = nearest.map_or(self.last_line, |(_, row)| row.0);
        complain(
            &self.file,
            line,
            format_args!("{command} of {}: {text}", self.address),
        )
    }

    pub fn answer(&self, command: &'static str) -> Result<Answer> {
        let mut answer = [0; ANSWER_SIZE];
        for (part, offset) in answer.chunks_mut(ROW).zip((0..).step_by(ROW)) {
            let missing = || {
                let mut text = format!("the line for offset {offset:03x} is missing");
                if command == OPTIONAL && !self.has(command) {
                    let line = format!("answer {} {command} none", self.address);
                    text += &format!(
                        "; the text is cut short, or the card did not start and needs `{line}`"
                    );
                }
                self.complain(command, offset, text)
            };
            part.copy_from_slice(&self.rows.get(&(command, offset)).ok_or_else(missing)?.1);
        }
        Ok(answer)
    }
}
