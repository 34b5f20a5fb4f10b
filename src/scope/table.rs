//! Reads TOML values with their positions. A wrong value is reported and reading goes on, so that
//! one run finds every error.

use std::cell::RefCell;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ipnet::IpNet;
use jiff::civil::Date;
use jiff::{Span, SpanRelativeTo};
use subnetctl_core::{Invalid, Tags, cidr};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::ids::resource_id;
use super::keys::{Kind, Section};
use crate::support::diagnostics::{Diagnostics, Fault};
use crate::support::text;

pub struct Source {
    pub path: PathBuf,
    pub text: String,
    faults: RefCell<Vec<Fault>>,
}

impl Source {
    pub fn new(path: &Path, text: String) -> Self {
        Self { path: path.to_owned(), text, faults: RefCell::default() }
    }

    /// Gives `read` the top-level table, unless the syntax is too wrong to tell what is meant.
    pub fn read<T>(
        &self,
        section: &'static Section,
        read: impl FnOnce(&Table<'_>) -> T,
    ) -> Option<T> {
        let (root, errors) = DeTable::parse_recoverable(&self.text);
        for error in &errors {
            let span = error.span().unwrap_or_default();
            self.fault(
                span.clone(),
                error.message().into(),
                Some(self.syntax_help(span.start, error.message())),
            );
        }
        errors.is_empty().then(|| read(&Table::open(self, Some(root.get_ref()), 0..0, section)))
    }

    pub fn report_to(&self, diagnostics: &mut Diagnostics) {
        diagnostics.add(&self.path, &self.text, self.faults.take());
    }

    fn syntax_help(&self, at: usize, message: &str) -> String {
        let start =
            self.text.get(..at).and_then(|before| before.rfind('\n')).map_or(0, |at| at + 1);
        let line = self.text[start..].lines().next().unwrap_or_default();
        let help = if line.contains(['“', '”', '‘', '’']) {
            "replace the curly quotes with straight ones"
        } else if line.contains('\u{a0}') {
            "replace the no-break space with a plain one"
        } else if message.contains("duplicate") {
            "remove or rename one of the two"
        } else if message.contains("recurs") {
            "this is nested far deeper than any key of a scope file"
        } else if line.contains('\\') {
            "write a path with `/`, or in 'single quotes'"
        } else {
            "write `key = \"text\"`, with ids, ranges and names in quotes"
        };
        help.into()
    }

    pub fn fault(&self, span: Range<usize>, cause: String, help: Option<String>) {
        self.faults.borrow_mut().push(Fault { span, cause, help });
    }
}

/// A table whose keys are those of one section. One that the file lacks reads as empty.
pub struct Table<'a> {
    pub source: &'a Source,
    entries: Option<&'a DeTable<'a>>,
    span: Range<usize>,
    section: &'static Section,
}

impl<'a> Table<'a> {
    fn open(
        source: &'a Source,
        entries: Option<&'a DeTable<'a>>,
        span: Range<usize>,
        section: &'static Section,
    ) -> Self {
        let known = || section.keys.iter().map(|key| key.name);
        for key in entries.into_iter().flat_map(DeTable::keys) {
            let name: &str = key.get_ref();
            if !known().any(|known| known == name) {
                let help = text::did_you_mean(name, known())
                    .unwrap_or_else(|| format!("the keys here are {}", text::join(known())));
                source.fault(key.span(), format!("unknown key `{name}`"), Some(help));
            }
        }
        Self { source, entries, span, section }
    }

    pub fn exists(&self) -> bool {
        self.entries.is_some()
    }

    pub fn has(&self, key: &str) -> bool {
        self.value(key).is_some()
    }

    pub fn value(&self, key: &str) -> Option<Value<'a>> {
        let kind = self.section.keys.iter().find(|known| known.name == key)?.kind;
        let (key, value) = self.entries?.get_key_value(key)?;
        Some(Value { source: self.source, key, value, kind })
    }

    pub fn get<T>(&self, key: &str, read: impl FnOnce(Value<'a>) -> Option<T>) -> Option<T> {
        read(self.value(key)?)
    }

    pub fn require<T>(&self, key: &str, read: impl FnOnce(Value<'a>) -> Option<T>) -> Option<T> {
        if !self.has(key) {
            let about =
                self.section.keys.iter().find(|known| known.name == key).map(|key| key.about);
            self.error(
                format!("`{key}` is missing"),
                format!("add `{key}`. {}", about.unwrap_or_default()),
            );
        }
        self.get(key, read)
    }

    pub fn list<T>(&self, key: &str, read: impl Fn(Value<'a>) -> Option<T>) -> Option<Vec<T>> {
        self.get(key, |value| Some(value.list(read)))
    }

    pub fn flag(&self, key: &str) -> bool {
        self.get(key, Value::flag).unwrap_or_default()
    }

    pub fn table(&self, key: &str) -> Self {
        let absent = Self { source: self.source, entries: None, span: 0..0, section: self.section };
        self.get(key, Value::table).unwrap_or(absent)
    }

    /// The tables of `[[key]]`. A lone `[key]` has one meaning, and is taken as one of them.
    pub fn tables(&self, key: &str) -> Vec<Self> {
        self.list(key, Value::table).unwrap_or_default()
    }

    /// The tables of `[key.NAME]`.
    pub fn named(&self, key: &str) -> Vec<(String, Self)> {
        let entries = self.get(key, Value::entries).unwrap_or_default();
        let read = |value: Value<'a>| {
            let (name, table) = (check_name(value.key()), value.table()?);
            if let Err(fault) = name {
                table.error(fault, "rename it");
            }
            Some((value.key().to_owned(), table))
        };
        entries.into_iter().filter_map(read).collect()
    }

    pub fn error(&self, cause: impl Into<String>, help: impl Into<String>) {
        self.source.fault(self.span.clone(), cause.into(), Some(help.into()));
    }

    /// The bytes of the key's value if it is there, and else those of the table.
    pub fn span_of(&self, key: &str) -> Range<usize> {
        self.value(key).map_or(self.span.clone(), |value| value.value.span())
    }

    pub fn error_at(&self, key: &str, cause: impl Into<String>, help: impl Into<String>) {
        self.source.fault(self.span_of(key), cause.into(), Some(help.into()));
    }

    /// Reports if more than one of these keys is given.
    pub fn at_most_one_of(&self, keys: &[&str]) {
        if let [first, second, ..] = keys.iter().filter(|key| self.has(key)).collect::<Vec<_>>()[..]
        {
            self.error_at(
                second,
                format!("`{first}` and `{second}` exclude each other"),
                "keep one of them",
            );
        }
    }
}

#[derive(Clone, Copy)]
pub struct Value<'a> {
    source: &'a Source,
    key: &'a Spanned<std::borrow::Cow<'a, str>>,
    value: &'a Spanned<DeValue<'a>>,
    kind: Kind,
}

impl<'a> Value<'a> {
    pub fn key(self) -> &'a str {
        self.key.get_ref()
    }

    pub fn is_table(self) -> bool {
        self.value.get_ref().is_table()
    }

    /// Reports an error at this value.
    pub fn check<T>(self, result: Result<T, Invalid>) -> Option<T> {
        let report = |Invalid { cause, hint }| self.source.fault(self.value.span(), cause, hint);
        result.map_err(report).ok()
    }

    fn expect<T>(self, found: Option<T>, what: &str, example: &str) -> Option<T> {
        let key = self.key();
        self.check(found.ok_or_else(|| {
            Invalid::hinted(format!("`{key}` takes {what}"), format!("write it like {example}"))
        }))
    }

    fn table(self) -> Option<Table<'a>> {
        let (Kind::Table(section) | Kind::Tables(section) | Kind::Named(section)) = self.kind
        else {
            return None;
        };
        let entries = self.expect(
            self.value.get_ref().as_table(),
            "a table",
            "`[name]`, with its keys below",
        )?;
        // A header is one line, and so is the place to point at; an inline table can be many.
        let span =
            if matches!(self.kind, Kind::Tables(_)) { self.value.span() } else { self.key.span() };
        Some(Table::open(self.source, Some(entries), span, section))
    }

    /// The values of a table whose keys the user chooses.
    pub fn entries(self) -> Option<Vec<Self>> {
        let entries =
            self.expect(self.value.get_ref().as_table(), "a table", "{ key = \"value\" }")?;
        Some(entries.iter().map(|(key, value)| Self { key, value, ..self }).collect())
    }

    /// The items of a list, or the value as the only one.
    pub fn list<T>(self, read: impl Fn(Self) -> Option<T>) -> Vec<T> {
        match self.value.get_ref().as_array() {
            Some(items) => items.iter().filter_map(|value| read(Self { value, ..self })).collect(),
            None => read(self).into_iter().collect(),
        }
    }

    /// As [`Self::list`], where an empty list would mean nothing.
    pub fn nonempty_list<T>(self, read: impl Fn(Self) -> Option<T>) -> Option<Vec<T>> {
        let is_empty = self.value.get_ref().as_array().is_some_and(|items| items.is_empty());
        self.expect(
            (!is_empty).then_some(()),
            "at least one item",
            "[\"a\", \"b\"], or leave it out",
        )?;
        Some(self.list(read)).filter(|items| !items.is_empty())
    }

    /// A list, or `None` for `"all"`.
    pub fn list_or_all<T>(self, read: impl Fn(Self) -> Option<T>) -> Option<Vec<T>> {
        let value = self.value.get_ref();
        let only = value
            .as_array()
            .filter(|items| items.len() == 1)
            .map_or(value, |items| items[0].get_ref());
        if only.as_str().is_some_and(|text| text.trim().eq_ignore_ascii_case("all")) {
            return None;
        }
        Some(self.nonempty_list(read).unwrap_or_default())
    }

    /// Any single value, as it was written.
    pub fn text(self) -> Option<String> {
        let text = match self.value.get_ref() {
            DeValue::String(text) => Some(text.to_string()),
            DeValue::Integer(number) if number.radix() == 10 => Some(number.as_str().into()),
            DeValue::Array(_) | DeValue::Table(_) => None,
            _ => self.source.text.get(self.value.span()).map(Into::into),
        };
        self.expect(text, "one value", "\"this\"")
    }

    /// Text that is not empty, without the spaces around it.
    pub fn word(self) -> Option<String> {
        let text = self.text()?;
        let word =
            Some(text.trim()).filter(|word| !word.is_empty() && !word.contains(char::is_control));
        self.expect(word.map(Into::into), "one line that is not empty", "\"this\", or leave it out")
    }

    /// A word that `parse` makes sense of.
    pub fn parsed<T>(self, parse: impl FnOnce(&str) -> Result<T, Invalid>) -> Option<T> {
        self.check(parse(&self.word()?))
    }

    /// A resource's id in the inventory's spelling, or a name.
    pub fn id(self) -> Option<String> {
        self.word().map(|id| resource_id(&id))
    }

    pub fn name(self) -> Option<String> {
        self.parsed(|name| {
            check_name(name).map_err(|cause| Invalid::hinted(cause, "rename it"))?;
            Ok(name.into())
        })
    }

    pub fn flag(self) -> Option<bool> {
        self.expect(self.text()?.trim().to_ascii_lowercase().parse().ok(), "true or false", "true")
    }

    pub fn number(self) -> Option<u64> {
        let number = self.text()?.trim().parse().ok().filter(|number| *number > 0);
        self.expect(number, "a whole number above 0", "200")
    }

    pub fn prefix_length(self) -> Option<u8> {
        let length = self.text()?.trim().trim_start_matches('/').parse().ok();
        self.expect(
            length.filter(|length| (1..=128).contains(length)),
            "a prefix length",
            "24 or \"/24\"",
        )
    }

    /// A share from 0 to 1, written as a fraction or a percentage.
    pub fn share(self) -> Option<f64> {
        let text = self.text()?;
        let number = text.trim().trim_end_matches('%').trim().parse::<f64>().ok();
        let share = number.map(|n| if n > 1.0 || text.contains('%') { n / 100.0 } else { n });
        self.expect(share.filter(|share| *share > 0.0 && *share <= 1.0), "a share", "\"80%\"")
    }

    pub fn cidr(self) -> Option<IpNet> {
        self.parsed(cidr::parse_with_hint)
    }

    pub fn date(self) -> Option<Date> {
        self.expect(self.text()?.trim().parse().ok(), "a date", "2027-01-31")
    }

    pub fn duration(self) -> Option<Duration> {
        self.expect(
            parse_duration(&self.text()?),
            "a duration of up to ten years",
            "\"30s\", \"10m\" or \"7d\"",
        )
    }

    /// One of the key's choices, whatever its case and punctuation.
    pub fn choice(self) -> Option<&'static str> {
        let Kind::Choice(choices) = self.kind else { return None };
        let bare = |text: &str| text.to_ascii_lowercase().replace(['-', '_', ' '], "");
        self.parsed(|word| {
            choices.iter().copied().find(|choice| bare(choice) == bare(word)).ok_or_else(|| {
                let help = text::did_you_mean(word, choices.iter().copied())
                    .unwrap_or_else(|| format!("use one of {}", text::join(choices)));
                Invalid::hinted(format!("`{word}` is not a choice of `{}`", self.key()), help)
            })
        })
    }

    pub fn tags(self) -> Option<Tags> {
        let read = |value: Self| {
            if value.is_table() {
                let cause = format!("`{}` is not a tag", value.key());
                return value
                    .check(Err(Invalid::hinted(cause, "put a key that has dots in quotes")));
            }
            Some((value.key().to_owned(), value.text()?))
        };
        Some(self.entries()?.into_iter().filter_map(read).collect())
    }
}

pub fn parse_duration(text: &str) -> Option<Duration> {
    if text.trim() == "0" {
        return Some(Duration::ZERO);
    }
    let span: Span = text.trim().parse().ok()?;
    let duration = Duration::try_from(span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?);
    duration.ok().filter(|duration| *duration <= super::DAY * 3653)
}

/// Names go into tags, markers and Terraform keys, so they keep to what all of those allow.
pub fn check_name(name: &str) -> Result<(), String> {
    let valid = name.len() <= 63
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    valid.then_some(()).ok_or_else(|| {
        format!("`{name}` is not a name, which is up to 63 letters, digits, `-`, `_` and `.`")
    })
}
