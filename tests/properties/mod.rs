//! Seeded property tests of the whole engine. They are compiled into the library's own tests.

mod histories;
