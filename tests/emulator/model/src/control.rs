// SPDX-License-Identifier: GPL-2.0

//! The requests of the control socket.

use std::{
    iter::Peekable,
    str::SplitWhitespace,
    time::{Duration, Instant},
};

use anyhow::{anyhow, bail, ensure, Context, Result};
use clap::ValueEnum;
use fabric::{Cable, Loss};
use serde_json::{json, Value};

use crate::{
    bench::Bench,
    card::Card,
    command, eq,
    fault::{Corruption, Fatal, Mishap, Overrun, Schedule, Target},
    liberty::Liberty,
    report::Rule,
    ring::Failure,
    switch,
    variant::{LOG_EQ_SIZE, PAGE},
    wiring::{Device, End, CARD_PORTS},
};

/// Enough to overrun the largest EQ.
const LONGEST_BURST: u32 = 1 << LOG_EQ_SIZE;

/// The words of a request. It is read to its end before anything is changed.
struct Words<'a>(Peekable<SplitWhitespace<'a>>);

impl<'a> Words<'a> {
    fn word(&mut self, what: &str) -> Result<&'a str> {
        self.0.next().with_context(|| format!("{what} is missing"))
    }

    fn number<T: TryFrom<u64>>(&mut self, what: &str) -> Result<T> {
        let word = self.word(what)?;
        let number = word
            .strip_prefix("0x")
            .map_or(word.parse(), |hex| u64::from_str_radix(hex, 16));
        let number = number.ok().and_then(|number| number.try_into().ok());
        number.with_context(|| format!("`{word}` is not valid as {what}"))
    }

    /// One of `all`, by its number or by a name that `index_of` takes.
    fn device<'b, T>(
        &mut self,
        kind: &str,
        all: &'b mut [T],
        index_of: fn(Device) -> Option<usize>,
    ) -> Result<&'b mut T> {
        let word = self.0.peek().copied().unwrap_or_default();
        let index = match Device::named(word).and_then(index_of) {
            Some(index) => self.word(kind).map(|_| index)?,
            None => self.number(&format!("a {kind}"))?,
        };
        all.get_mut(index)
            .with_context(|| format!("there is no {kind} {word}"))
    }

    fn milliseconds(&mut self) -> Result<Duration> {
        Ok(Duration::from_millis(self.number::<u32>("a time")?.into()))
    }

    fn flag(&mut self, name: &str) -> bool {
        self.0.next_if_eq(&name).is_some()
    }

    /// The number after `name`, or `default` if that word is not next.
    fn option<T: TryFrom<u64>>(&mut self, name: &str, default: T) -> Result<T> {
        if self.flag(name) {
            self.number(&format!("the number after `{name}`"))
        } else {
            Ok(default)
        }
    }

    fn end(&mut self) -> Result<()> {
        self.0.next().map_or(Ok(()), |word| {
            Err(anyhow!("`{word}` is not expected there"))
        })
    }

    fn last<T: TryFrom<u64>>(&mut self, what: &str) -> Result<T> {
        let number = self.number(what)?;
        self.end().map(|()| number)
    }

    fn schedule(&mut self) -> Result<Schedule> {
        let after = self.option("after", 0)?;
        let times = if self.flag("always") {
            u64::MAX
        } else {
            self.option("times", 1)?
        };
        self.end().map(|()| Schedule { after, times })
    }
}

fn command_name(word: &str) -> Result<&'static str> {
    Ok(command::named(word)
        .with_context(|| format!("there is no command `{word}`"))?
        .name)
}

fn inject(card: &mut Card, words: &mut Words) -> Result<()> {
    match words.word("the fault")? {
        "command" => {
            let name = Some(words.word("the command")?).filter(|&word| word != "any");
            let name = name.map(command_name).transpose()?;
            let mishap = match words.word("fail, misreport, delay or drop")? {
                "fail" => Mishap::Fail(words.number("a status")?),
                "misreport" => Mishap::Misreport(words.number("a status")?),
                "delay" => Mishap::Delay(words.milliseconds()?),
                "drop" => Mishap::Drop,
                other => bail!("`{other}` is not fail, misreport, delay or drop"),
            };
            card.faults.mishaps.push((name, mishap, words.schedule()?));
        }
        "hcr" => match words.word("unreadable or busy")? {
            "unreadable" => card.faults.unreadable_hcr.push(words.schedule()?),
            "busy" => {
                let end = card.now + words.milliseconds()?;
                words.end().map(|()| card.faults.busy_hcr = Some(end))?;
            }
            other => bail!("`{other}` is not unreadable or busy"),
        },
        "corrupt" => {
            let target = match words.word("cqe, eqe or a command")? {
                "cqe" => Target::Cqe,
                "eqe" => Target::Eqe,
                name => Target::Result(command_name(name)?),
            };
            let (offset, value) = (words.number("an offset")?, words.number("a word")?);
            ensure!(
                offset % 4 == 0 && offset < PAGE as usize,
                "{offset} is no offset of a word"
            );
            let mask = words.option("mask", u32::MAX)?;
            let corruption = Corruption {
                target,
                offset,
                value,
                mask,
            };
            card.faults
                .corruptions
                .push((corruption, words.schedule()?));
        }
        "fatal" => {
            let mut fatal = Fatal {
                quiet: false,
                kind: words.option("type", 0)?,
                hangs: words.flag("hang"),
            };
            let (with_event, recurs) = (words.flag("event"), words.flag("always"));
            words.end()?;
            fatal.quiet = card.takes(Liberty::QuietFatal);
            card.faults.recurring = recurs.then_some(fatal);
            card.suffer(fatal, with_event);
        }
        "interrupts" => {
            let all = words.flag("all");
            ensure!(
                all || words.flag("msix"),
                "say which interrupts: msix or all"
            );
            words.end()?;
            (card.faults.lose_messages, card.faults.lose_pin) = (true, all);
        }
        "cq" => {
            let cqn = words.last("a CQ")?;
            ensure!(card.cq(cqn).is_some(), "there is no CQ {cqn:#x}");
            card.fail_cq(cqn, Failure::WriteFailure);
        }
        "event" => {
            let entry = eq::entry(words.number("a type of event")?, words.number("a number")?);
            let times = words.option("times", 1)?;
            words.end()?;
            ensure!(times <= LONGEST_BURST, "{times} events are too many");
            let eqn = card.route(&entry).context("no EQ takes that event")?;
            card.post_events(eqn, entry, times);
        }
        "overrun" => {
            let overrun = match words.word("announce or drop")? {
                "announce" => Overrun::Announce,
                "drop" => Overrun::Drop,
                other => bail!("`{other}` is not announce or drop"),
            };
            words.end().map(|()| card.faults.overrun = overrun)?;
        }
        "liberty" => {
            let name = words.word("the liberty")?;
            let liberty = Liberty::from_str(name, false)
                .map_err(|_| anyhow!("there is no liberty `{name}`"))?;
            words.end()?;
            card.faults.liberties.insert(liberty);
        }
        "bar2" => words.end().map(|()| card.faults.deaf_uars = true)?,
        "vanish" => words.end().map(|()| card.vanish())?,
        "clear" => words.end().map(|()| card.clear_faults())?,
        other => bail!(
            "there is no fault `{other}`: try command, hcr, corrupt, fatal, vanish, interrupts, \
             bar2, cq, event, overrun, liberty or clear"
        ),
    }
    Ok(())
}

fn expect(card: &mut Card, words: &mut Words) -> Result<()> {
    let name = words.word("the rule")?;
    words.end()?;
    if name == "nothing" {
        card.report.expect_nothing();
    } else {
        let rule = Rule::from_str(name, false).map_err(|_| anyhow!("there is no rule `{name}`"))?;
        card.report.expected.insert(rule);
    }
    Ok(())
}

impl Bench {
    /// Answers one line from the control socket.
    pub fn control(&mut self, line: &str, now: Instant) -> Value {
        self.set_time(now);
        let answer = self.obey(&mut Words(line.split_whitespace().peekable()));
        answer.unwrap_or_else(|error| json!({"error": error.to_string()}))
    }

    fn chosen(&mut self, words: &mut Words) -> Result<&mut Card> {
        words.device("card", &mut self.cards, |device| match device {
            Device::Card(index) => Some(index),
            Device::Switch(_) => None,
        })
    }

    fn ask(&mut self, words: &mut Words, question: fn(&mut Card) -> Value) -> Result<Value> {
        let card = self.chosen(words)?;
        words.end()?;
        // An answer may need a look at host memory, which is not the card's doing.
        let tally = card.counters.dma.clone();
        let answer = question(card);
        card.counters.dma = tally;
        Ok(answer)
    }

    fn obey(&mut self, words: &mut Words) -> Result<Value> {
        match words.word("the request")? {
            "status" => return self.ask(words, Card::status),
            "cqs" => return self.ask(words, |card| card.describe_cqs()),
            "eqs" => return self.ask(words, |card| card.describe_eqs()),
            "cable" => return self.handle_cable(words),
            "switch" => return self.handle_switch(words),
            "fault" => inject(self.chosen(words)?, words)?,
            "expect" => expect(self.chosen(words)?, words)?,
            "mark" => {
                let text = words.0.by_ref().collect::<Vec<_>>().join(" ");
                self.outputs
                    .transcribe(|| json!({"kind": "mark", "text": text}));
            }
            "trap" => {
                let card = self.chosen(words)?;
                let number = words.last("a port")?;
                let port = card.node().port_mut(number).filter(|port| port.is_open());
                port.with_context(|| format!("port {number} is not open"))?
                    .emit_trap();
            }
            "firmware" => {
                let card = self.chosen(words)?;
                let version = words.word("the version")?.parse()?;
                words.end().map(|()| card.variant.firmware = version)?;
            }
            "vendor" => {
                let card = self.chosen(words)?;
                card.variant.vendor = words.last("a vendor")?;
                card.config.identify(&card.variant);
            }
            other => bail!(
                "there is no request `{other}`: try status, cqs, eqs, cable, switch, trap, \
                 firmware, vendor, expect, mark or fault"
            ),
        }
        Ok(json!({"ok": true}))
    }

    fn handle_switch(&mut self, words: &mut Words) -> Result<Value> {
        let chosen = words.device("switch", &mut self.switches, |device| match device {
            Device::Switch(index) => Some(index),
            Device::Card(_) => None,
        })?;
        match words.word("status or reboot")? {
            "status" => return words.end().map(|()| switch::status(chosen)),
            "reboot" => words.end().map(|()| chosen.reboot())?,
            other => bail!("`{other}` is not status or reboot"),
        }
        Ok(json!({"ok": true}))
    }

    /// Reads the end of a request, which says which cables are meant.
    fn chosen_cables(&mut self, words: &mut Words) -> Result<Vec<&mut Cable>> {
        let is_name = |word: &&str| word.contains(':') || Device::named(word).is_some();
        let name = words.0.next_if(is_name);
        let named: Option<End> = name.map(str::parse).transpose()?;
        let has_port = named.is_none() && words.0.peek().is_some();
        let port: Option<usize> = has_port.then(|| words.number("a port")).transpose()?;
        words.end()?;
        ensure!(
            port.is_none_or(|port| (1..=CARD_PORTS.into()).contains(&port)),
            "no such port"
        );
        let is_meant = |end: &End| match port {
            Some(port) => matches!(end.device, Device::Card(_)) && port == usize::from(end.port),
            None => named.is_none_or(|named| named == *end),
        };
        let chosen = self
            .cables
            .iter_mut()
            .filter(|(ends, _)| ends.iter().any(is_meant));
        let chosen: Vec<_> = chosen.map(|(_, cable)| cable).collect();
        match name {
            Some(name) if chosen.is_empty() => bail!("there is no cable at {name}"),
            _ => Ok(chosen),
        }
    }

    fn handle_cable(&mut self, words: &mut Words) -> Result<Value> {
        let (plugged, loss) = match words.word("what to do with the cable")? {
            "status" => (None, None),
            "up" => (Some(true), None),
            "down" => (Some(false), None),
            "mend" => (None, Some(Loss::None)),
            "lose" => {
                let count = words.number("a count")?;
                (
                    None,
                    Some(Loss::Burst {
                        count,
                        skip: words.option("after", 0)?,
                    }),
                )
            }
            "noise" => {
                let one_in = words.number("the odds")?;
                ensure!(one_in != 0, "the odds cannot be one in zero");
                (
                    None,
                    Some(Loss::Random {
                        one_in,
                        seed: words.option("seed", 1)?,
                    }),
                )
            }
            other => bail!("a cable cannot `{other}`: try down, up, status, mend, lose or noise"),
        };
        let cables = self.chosen_cables(words)?;
        let (mut lost, mut all_plugged) = (0, !cables.is_empty());
        for cable in cables {
            plugged.inspect(|&plugged| cable.set_plugged(plugged));
            loss.inspect(|&loss| cable.set_loss(loss));
            lost += cable.lost();
            all_plugged &= cable.is_plugged();
        }
        Ok(json!({"ok": true, "lost": lost, "plugged": all_plugged}))
    }
}
