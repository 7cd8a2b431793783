// SPDX-License-Identifier: GPL-2.0

//! What the model tells the outside: violations, the log and the transcript.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
    fs::File,
    io::Write,
    sync::Arc,
    time::Instant,
};

use clap::ValueEnum;
use serde_json::Value;

/// A broken driver can repeat one mistake without end; later ones are only counted.
const LINES_PER_RULE: u64 = 100;

/// The rules that a driver can break.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Rule {
    HcrBusy,
    Command,
    Register,
    Reset,
    Power,
    IcmUnmapped,
    IcmNotZero,
    IcmInUse,
    ContextOverwritten,
    Translation,
    SinaiKey,
    Dma,
    ConsumerIndex,
    Ownership,
    EqOverrun,
    Doorbell,
    Uar,
    Record,
    Wqe,
    Multicast,
    ObjectInUse,
    ObjectsLeft,
}

impl Rule {
    /// The name in the violations file and in control requests.
    pub fn name(self) -> String {
        name(&self)
    }
}

/// The subjects of the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Category {
    Pci,
    Command,
    Doorbell,
    Wqe,
    Completion,
    Event,
    Interrupt,
    Error,
}

/// How a value is spelt in requests and answers.
pub fn name(value: &impl ValueEnum) -> String {
    value
        .to_possible_value()
        .map(|value| value.get_name().into())
        .unwrap_or_default()
}

/// The files that both cards write to.
#[derive(Debug)]
pub struct Outputs {
    pub violations: File,
    pub log: Option<File>,
    pub categories: Vec<Category>,
    pub transcript: Option<File>,
    pub start: Instant,
}

/// Writes a whole line at once, so that a reader never sees a part of it.
fn write_line(mut file: &File, line: impl Display) {
    file.write_all(format!("{line}\n").as_bytes())
        .expect("cannot write the model's report");
}

impl Outputs {
    /// Adds an entry to the transcript, if there is one.
    pub fn transcribe(&self, entry: impl FnOnce() -> Value) {
        if let Some(file) = &self.transcript {
            write_line(file, entry());
        }
    }
}

/// One card's view of the [`Outputs`].
#[derive(Clone, Debug)]
pub struct Reporter {
    card: usize,
    outputs: Arc<Outputs>,
    counts: RefCell<BTreeMap<Rule, u64>>,
    /// Rules that a test breaks on purpose. These are counted but not written.
    pub expected: BTreeSet<Rule>,
}

impl Reporter {
    pub fn new(card: usize, outputs: Arc<Outputs>) -> Self {
        Self {
            card,
            outputs,
            counts: RefCell::default(),
            expected: BTreeSet::new(),
        }
    }

    pub fn violation(&self, rule: Rule, text: impl Display) {
        let mut counts = self.counts.borrow_mut();
        let count = counts.entry(rule).or_default();
        *count += 1;
        self.log(
            Category::Error,
            format_args!("violation: {}: {text}", rule.name()),
        );
        if !self.expected.contains(&rule) && *count <= LINES_PER_RULE {
            let line = format!("card {}: {}: {text}", self.card, rule.name());
            write_line(&self.outputs.violations, line);
        }
    }

    /// How often each rule has been broken.
    pub fn violations(&self) -> BTreeMap<String, u64> {
        self.counts
            .borrow()
            .iter()
            .map(|(rule, count)| (rule.name(), *count))
            .collect()
    }

    /// Ends all expectations and forgets what they counted.
    pub fn expect_nothing(&mut self) {
        self.counts
            .get_mut()
            .retain(|rule, _| !self.expected.contains(rule));
        self.expected.clear();
    }

    fn logs(&self, category: Category) -> Option<&File> {
        self.outputs
            .log
            .as_ref()
            .filter(|_| self.outputs.categories.contains(&category))
    }

    pub fn log(&self, category: Category, text: impl Display) {
        if let Some(file) = self.logs(category) {
            let time = self.outputs.start.elapsed().as_secs_f64();
            let category = name(&category);
            write_line(
                file,
                format_args!("{time:11.6} card {} {category}: {text}", self.card),
            );
        }
    }

    /// Whether [`Reporter::saw`] would write anything.
    pub fn watches(&self, category: Category) -> bool {
        self.outputs.transcript.is_some() || self.logs(category).is_some()
    }

    /// Records something that the driver gave the card, in the transcript and in the log.
    pub fn saw(&self, category: Category, entry: impl FnOnce() -> Value) {
        if self.watches(category) {
            let mut entry = entry();
            self.log(category, &entry);
            entry["card"] = self.card.into();
            self.outputs.transcribe(|| entry);
        }
    }
}
