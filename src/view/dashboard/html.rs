//! The dashboard as one page: live in `serve`, or with its document inside for `report`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};

use super::bundle::{Module, bundle};
use crate::support::error::{Error, Result};

macro_rules! modules {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("assets/", $name)))),*] };
}

const TEMPLATE: &str = include_str!("assets/index.html");
const STYLE: &str = include_str!("assets/dashboard.css");
const MODULES: &[Module<'static>] = modules![
    "addresses.js",
    "answers.js",
    "claim-form.js",
    "dialog.js",
    "dom.js",
    "entries.js",
    "findings.js",
    "format.js",
    "freshness.js",
    "fullest.js",
    "import-form.js",
    "leases.js",
    "location.js",
    "main.js",
    "map-bars.js",
    "map-details.js",
    "maps.js",
    "masthead.js",
    "paged-list.js",
    "plan.js",
    "resource-details.js",
    "scan.js",
    "scrolling.js",
    "search.js",
    "server.js",
    "snippets.js",
    "storage.js",
    "store.js",
    "subnet-table.js",
    "tag-fields.js",
    "targets.js",
    "theme.js",
    "tiles.js",
    "unowned.js",
    "usage.js",
    "virtual-grid.js",
    "widgets.js",
];

pub struct Page {
    pub html: String,
    /// Allows the page's own style and script, and nothing that text from a cloud could bring in.
    pub content_security_policy: String,
}

impl Page {
    /// The page that fetches its document from the server.
    pub fn live() -> Result<Self> {
        Self::holding("null")
    }

    /// The page that shows this JSON, and needs no server.
    pub fn holding(document: &str) -> Result<Self> {
        let script = bundle(MODULES, "main.js").map_err(Error::new)?;
        let hash = |text: &str| STANDARD.encode(Sha256::digest(text));
        let policy = format!(
            "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'; \
             connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'",
            hash(STYLE),
            hash(&script)
        );
        // No `<` may be left in the document, or a tag's value could end the element that holds
        // it. It goes in last, so that nothing in it is taken for a placeholder.
        let html = TEMPLATE
            .replacen("/*POLICY*/", &policy, 1)
            .replacen("/*STYLE*/", STYLE, 1)
            .replacen("/*SCRIPT*/", &script, 1)
            .replacen("/*DATA*/", &document.replace('<', "\\u003c"), 1);
        Ok(Self { html, content_security_policy: policy })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_module_is_in_the_page() {
        let html = Page::live().unwrap().html;
        for (name, _) in MODULES {
            assert!(html.contains(&format!("modules[{name:?}] = ")), "nothing imports {name}");
        }
    }

    #[test]
    fn data_cannot_end_its_element() {
        let page = Page::holding(r#"{"tag": "</script>/*SCRIPT*/"}"#).unwrap();
        assert!(page.html.contains(r#"{"tag": "\u003c/script>/*SCRIPT*/"}"#));
    }
}
