//! Reads TOML values with their positions. A wrong value is reported and reading goes on, so that
//! one run finds every error.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::{Span, SpanRelativeTo};
use subnetctl_core::Invalid;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::support::diagnostics::{Diagnostics, Fault};
use crate::support::text;

const TEN_YEARS: Duration = Duration::from_hours(24 * 3653);

/// A file's text, and the faults that were found in it so far.
pub struct TomlFile {
    pub path: PathBuf,
    pub text: String,
    faults: RefCell<Vec<Fault>>,
    /// What the `subnets` of its claims take so far, with all that they inherit.
    pub part_bytes: Cell<usize>,
}

impl TomlFile {
    pub fn new(path: &Path, text: String) -> Self {
        Self { path: path.to_owned(), text, faults: RefCell::default(), part_bytes: Cell::new(0) }
    }

    pub fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// The top-level table, unless the syntax is too wrong to tell what is meant.
    pub fn parse(&self) -> Option<DeTable<'_>> {
        let (root, errors) = DeTable::parse_recoverable(&self.text);
        for error in &errors {
            let (span, cause) = (error.span().unwrap_or_default(), error.message());
            let help = self.syntax_help(span.start, cause);
            self.fault(span, Invalid::hinted(cause, help));
        }
        errors.is_empty().then(|| root.into_inner())
    }

    pub fn fault(&self, span: Range<usize>, invalid: Invalid) {
        self.faults.borrow_mut().push((span, invalid));
    }

    /// The earliest, with the number of its line.
    pub fn first_fault(&self) -> Option<String> {
        let faults = self.faults.borrow();
        let (span, invalid) = faults.iter().min_by_key(|(span, _)| span.start)?;
        let before = self.text.bytes().take(span.start);
        let line = before.filter(|byte| *byte == b'\n').count() + 1;
        Some(format!("line {line}: {}", &invalid.cause[..invalid.cause.floor_char_boundary(200)]))
    }

    pub fn has_fault_in(&self, span: &Range<usize>) -> bool {
        self.faults.borrow().iter().any(|(at, _)| span.contains(&at.start))
    }

    pub fn take_faults(&self) -> Vec<Fault> {
        self.faults.take()
    }

    pub fn report_to(&self, diagnostics: &mut Diagnostics) {
        diagnostics.add(&self.path, &self.text, self.take_faults());
    }

    fn syntax_help(&self, at: usize, message: &str) -> &'static str {
        let start =
            self.text.get(..at).and_then(|before| before.rfind('\n')).map_or(0, |at| at + 1);
        let line = self.text[start..].lines().next().unwrap_or_default();
        if line.contains(['“', '”', '‘', '’']) {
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
        }
    }
}

#[derive(Clone, Copy)]
pub struct TomlValue<'a> {
    pub file: &'a TomlFile,
    pub key: &'a Spanned<Cow<'a, str>>,
    pub value: &'a Spanned<DeValue<'a>>,
}

impl<'a> TomlValue<'a> {
    pub fn key(self) -> &'a str {
        self.key.get_ref()
    }

    pub fn is_table(self) -> bool {
        self.value.get_ref().is_table()
    }

    /// Whether the value is this word, in any case.
    pub fn says(self, word: &str) -> bool {
        self.value.get_ref().as_str().is_some_and(|text| text.trim().eq_ignore_ascii_case(word))
    }

    /// Reports an error at this value.
    pub fn check<T>(self, result: Result<T, Invalid>) -> Option<T> {
        result.map_err(|invalid| self.file.fault(self.value.span(), invalid)).ok()
    }

    pub fn expect<T>(self, found: Option<T>, what: &str, example: &str) -> Option<T> {
        let key = self.key();
        self.check(found.ok_or_else(|| {
            Invalid::hinted(format!("`{key}` takes {what}"), format!("write it like {example}"))
        }))
    }

    /// The values of a table whose keys the user chooses.
    pub fn entries(self) -> Option<Vec<Self>> {
        let entries =
            self.expect(self.value.get_ref().as_table(), "a table", "{ key = \"value\" }")?;
        Some(entries.iter().map(|(key, value)| Self { key, value, ..self }).collect())
    }

    /// The items of a list, or the value as the only one.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let items = match self.value.get_ref() {
            DeValue::Array(items) => items.as_ref(),
            _ => std::slice::from_ref(self.value),
        };
        items.iter().map(move |value| Self { value, ..self })
    }

    /// Any single value, as it was written.
    pub fn text(self) -> Option<String> {
        let text = match self.value.get_ref() {
            DeValue::String(text) => Some(text.to_string()),
            DeValue::Integer(number) if number.radix() == 10 => Some(number.as_str().into()),
            DeValue::Array(_) | DeValue::Table(_) => None,
            _ => self.file.text.get(self.value.span()).map(Into::into),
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

    /// What `convert` makes of the text, without the spaces around it.
    pub fn convert<T>(
        self,
        what: &str,
        example: &str,
        convert: fn(&str) -> Option<T>,
    ) -> Option<T> {
        self.expect(convert(self.text()?.trim()), what, example)
    }

    /// Which of the choices the value is, whatever its case and punctuation.
    pub fn choice(self, choices: &[&str]) -> Option<usize> {
        let bare = |text: &str| text.to_ascii_lowercase().replace(['-', '_', ' '], "");
        self.parsed(|word| {
            choices.iter().position(|choice| bare(choice) == bare(word)).ok_or_else(|| {
                let help = text::did_you_mean(word, choices.iter().copied())
                    .unwrap_or_else(|| format!("use one of {}", text::join(choices)));
                Invalid::hinted(format!("`{word}` is not a choice of `{}`", self.key()), help)
            })
        })
    }
}

pub fn parse_duration(text: &str) -> Option<Duration> {
    if text.trim() == "0" {
        return Some(Duration::ZERO);
    }
    let span: Span = text.trim().parse().ok()?;
    let duration = Duration::try_from(span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?);
    duration.ok().filter(|duration| *duration <= TEN_YEARS)
}
