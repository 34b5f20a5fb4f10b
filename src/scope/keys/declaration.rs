//! What is declared of a key.

use std::marker::PhantomData;
use std::ops::Deref;

use crate::scope::value::TomlValue;

/// How a value is written, for schemas and the reference.
#[derive(Clone, Copy)]
pub enum ValueShape {
    Text,
    /// Text that people also write without quotes.
    Scalar,
    /// A number that people also write as text.
    Length,
    Flag,
    Number,
    Duration,
    Date,
    Choice(&'static [&'static str]),
    /// A list, or its only item.
    List,
    Map,
    TextOrMap,
    ListOrMap,
    Table(&'static [KeyDeclaration]),
    Tables(&'static [KeyDeclaration]),
    /// Tables under names that the user chooses.
    Named(&'static [KeyDeclaration]),
    /// The same, where a lone value stands for a table that has only its first key.
    Short(&'static [KeyDeclaration]),
}

pub trait ValueKind {
    type Output;
    const SHAPE: ValueShape;

    /// Reports a wrong value, and gives `None` for it.
    fn read(value: TomlValue<'_>) -> Option<Self::Output>;
}

/// Stands in place of a kind for a key that holds tables, whose keys are read one by one.
pub enum Nested {}

#[derive(Clone, Copy)]
pub struct KeyDeclaration {
    pub name: &'static str,
    pub shape: ValueShape,
    pub is_required: bool,
    /// Read as if the file had this text.
    pub default: Option<&'static str>,
    about: &'static str,
}

impl KeyDeclaration {
    pub fn about(&self) -> String {
        self.about.replace("{default}", self.default.unwrap_or_default())
    }

    /// The keys of the tables that this key holds.
    pub fn nested_keys(&self) -> &'static [Self] {
        match self.shape {
            ValueShape::Table(keys)
            | ValueShape::Tables(keys)
            | ValueShape::Named(keys)
            | ValueShape::Short(keys) => keys,
            _ => &[],
        }
    }

    pub const fn reworded(self, about: &'static str) -> Self {
        Self { about, ..self }
    }
}

/// A key whose value is of the kind `K`.
pub struct ScopeKey<K>(pub KeyDeclaration, PhantomData<K>);

impl<K> ScopeKey<K> {
    pub const fn new(name: &'static str, shape: ValueShape, about: &'static str) -> Self {
        Self(KeyDeclaration { name, shape, is_required: false, default: None, about }, PhantomData)
    }

    pub const fn required(mut self) -> Self {
        self.0.is_required = true;
        self
    }

    pub const fn or(mut self, default: &'static str) -> Self {
        self.0.default = Some(default);
        self
    }
}

impl<K> Deref for ScopeKey<K> {
    type Target = KeyDeclaration;

    fn deref(&self) -> &KeyDeclaration {
        &self.0
    }
}
