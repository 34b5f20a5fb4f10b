//! A TOML table, read through the keys that are declared for it.

use std::ops::Range;

use subnetctl_core::Invalid;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::scope::ids::valid_name;
use crate::scope::keys::declaration::{KeyDeclaration, Nested, ScopeKey, ValueKind, ValueShape};
use crate::scope::keys::kinds::{ListKind, Word};
use crate::scope::value::{TomlFile, TomlValue};
use crate::support::text;

/// A table that the file lacks reads as empty. A key that the table does not take reads as absent,
/// so that one reader serves tables that share most of their keys.
pub struct TomlTable<'a> {
    pub file: &'a TomlFile,
    entries: Option<&'a DeTable<'a>>,
    /// The value of its first key, if that is all that was written.
    short: Option<TomlValue<'a>>,
    pub span: Range<usize>,
    keys: &'static [KeyDeclaration],
}

impl<'a> TomlTable<'a> {
    pub fn top(
        file: &'a TomlFile,
        entries: &'a DeTable<'a>,
        keys: &'static [KeyDeclaration],
    ) -> Self {
        let known = || keys.iter().map(|key| key.name);
        for key in entries.keys() {
            let name: &str = key.get_ref();
            if !known().any(|known| known == name) {
                let help = text::did_you_mean(name, known())
                    .unwrap_or_else(|| format!("the keys here are {}", text::join(known())));
                file.fault(key.span(), Invalid::hinted(format!("unknown key `{name}`"), help));
            }
        }
        Self { file, entries: Some(entries), short: None, span: 0..0, keys }
    }

    /// Errors about the table as a whole point at `span`.
    fn nested(key: &KeyDeclaration, value: TomlValue<'a>, span: Range<usize>) -> Option<Self> {
        let (entries, keys) = (value.value.get_ref().as_table(), key.nested_keys());
        if entries.is_none() && matches!(key.shape, ValueShape::Short(_)) {
            let is_short = match value.value.get_ref() {
                DeValue::String(text) => !text.contains('.'),
                other => !other.is_array(),
            };
            let example = "24, or { cidrs = [\"10.0.0.0/24\"] }";
            value.expect(is_short.then_some(()), "a prefix length or a table", example)?;
            return Some(Self { file: value.file, entries: None, short: Some(value), span, keys });
        }
        let entries = value.expect(entries, "a table", "`[name]`, with its keys below")?;
        Some(Self { span, ..Self::top(value.file, entries, keys) })
    }

    pub fn table(&self, key: &ScopeKey<Nested>) -> Self {
        // A header is one line, and so is the place to point at; an inline table can be many.
        let table = self.find(key).and_then(|value| Self::nested(key, value, value.key.span()));
        table.unwrap_or(Self { file: self.file, entries: None, short: None, span: 0..0, keys: &[] })
    }

    /// The tables of `[[key]]`. A lone `[key]` has one meaning, and is taken as one of them.
    pub fn tables(&self, key: &ScopeKey<Nested>) -> Vec<Self> {
        let items = self.find(key).into_iter().flat_map(TomlValue::items);
        items.filter_map(|item| Self::nested(key, item, item.value.span())).collect()
    }

    pub fn named(&self, key: &ScopeKey<Nested>) -> Vec<(String, Self)> {
        // Two tables can each have their own declaration of one key.
        let Some(key) = self.keys.iter().find(|own| own.name == key.name) else {
            return Vec::new();
        };
        let read = |value: TomlValue<'a>| {
            let table = Self::nested(key, value, value.key.span())?;
            if let Err(invalid) = valid_name(value.key()) {
                self.file.fault(value.key.span(), invalid);
            }
            Some((value.key().to_owned(), table))
        };
        self.find(key).and_then(TomlValue::entries).into_iter().flatten().filter_map(read).collect()
    }

    pub fn exists(&self) -> bool {
        self.entries.is_some()
    }

    pub fn has(&self, key: &KeyDeclaration) -> bool {
        self.find(key).is_some()
    }

    pub fn has_any(&self, keys: &[&KeyDeclaration]) -> bool {
        keys.iter().any(|key| self.has(key))
    }

    /// The value that the file gives, whatever the key's default.
    pub fn get<K: ValueKind>(&self, key: &ScopeKey<K>) -> Option<K::Output> {
        K::read(self.value(key)?)
    }

    /// The value that the file gives, or else the key's default, or else an empty one.
    pub fn or_default<K: ValueKind<Output: Default>>(&self, key: &ScopeKey<K>) -> K::Output {
        let declared = || {
            let value = &Spanned::new(0..0, DeValue::String(key.default?.into()));
            K::read(TomlValue { file: self.file, key: &Spanned::new(0..0, key.name.into()), value })
        };
        self.get(key).or_else(declared).unwrap_or_default()
    }

    /// What `parse` makes of the key's word.
    pub fn parse<T>(
        &self,
        key: &ScopeKey<impl ValueKind<Output = String>>,
        parse: impl FnOnce(&str) -> Result<T, Invalid>,
    ) -> Option<T> {
        let word = self.get(key)?;
        self.find(key)?.check(parse(&word))
    }

    /// What `parse` makes of each word in the key's list.
    pub fn parse_each<L: ListKind<Item = Word>, T>(
        &self,
        key: &ScopeKey<L>,
        parse: impl Fn(&str) -> Result<T, Invalid>,
    ) -> Option<Vec<T>> {
        L::items(self.value(key)?, |item| item.parsed(&parse))
    }

    fn value(&self, key: &KeyDeclaration) -> Option<TomlValue<'a>> {
        if key.is_required {
            self.require(key);
        }
        self.find(key)
    }

    fn find(&self, key: &KeyDeclaration) -> Option<TomlValue<'a>> {
        if let Some(value) = self.short {
            return (self.keys[0].name == key.name).then_some(value);
        }
        let (key, value) = self.entries.filter(|_| self.takes(key))?.get_key_value(key.name)?;
        Some(TomlValue { file: self.file, key, value })
    }

    fn takes(&self, key: &KeyDeclaration) -> bool {
        self.keys.iter().any(|known| known.name == key.name)
    }

    pub fn require(&self, key: &KeyDeclaration) {
        if self.takes(key) && !self.has(key) {
            let name = key.name;
            self.error(format!("`{name}` is missing"), format!("add `{name}`. {}", key.about()));
        }
    }

    pub fn at_most_one_of(&self, keys: &[&KeyDeclaration]) {
        let mut given = keys.iter().filter(|key| self.has(key));
        if let (Some(first), Some(second)) = (given.next(), given.next()) {
            let cause = format!("`{}` and `{}` exclude each other", first.name, second.name);
            self.error_at(second, cause, "keep one of them");
        }
    }

    /// The bytes of the key's value if it is there, and else those of the table.
    pub fn span_of(&self, key: &KeyDeclaration) -> Range<usize> {
        self.find(key).map_or(self.span.clone(), |found| found.value.span())
    }

    pub fn error(&self, cause: impl Into<String>, help: impl Into<String>) {
        self.file.fault(self.span.clone(), Invalid::hinted(cause, help));
    }

    pub fn error_at(&self, key: &KeyDeclaration, cause: impl Into<String>, help: &str) {
        self.file.fault(self.span_of(key), Invalid::hinted(cause, help));
    }
}
