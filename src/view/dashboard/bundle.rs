//! Joins ES modules into one script, since a report is one file and its policy allows one script.
//!
//! Each module becomes a function that returns its exports, and runs after those that it imports.
//! That means the same as long as the modules form no cycle and keep to the two forms below.
//! ESLint refuses the other forms.

use regex::{Captures, Regex};

/// `import { a, b as c } from "./name.js";`
const IMPORT: &str = r#"(?m)^import (\{[^}]*\}) from "\./([\w-]+\.js)";$"#;
/// `export` before the declaration of one constant, class or function.
const EXPORT: &str = r"(?m)^export ((?:const|class|function|async function) (\w+))";

/// A file's name, and its text.
pub type Module<'a> = (&'a str, &'a str);

/// A script that runs `entry` and all that it imports.
pub fn bundle(modules: &[Module<'_>], entry: &str) -> Result<String, String> {
    let pattern = |text| Regex::new(text).map_err(|error| error.to_string());
    let mut bundler = Bundler {
        modules,
        import: pattern(IMPORT)?,
        export: pattern(EXPORT)?,
        added: Vec::new(),
        script: "const modules = {};\n".into(),
    };
    bundler.add(entry, &[])?;
    Ok(bundler.script)
}

struct Bundler<'a> {
    modules: &'a [Module<'a>],
    import: Regex,
    export: Regex,
    added: Vec<&'a str>,
    script: String,
}

impl<'a> Bundler<'a> {
    /// `importers` are the modules that wait for this one.
    fn add(&mut self, name: &'a str, importers: &[&'a str]) -> Result<(), String> {
        if self.added.contains(&name) {
            return Ok(());
        }
        let chain = [importers, &[name]].concat();
        if importers.contains(&name) {
            return Err(format!("the imports form a cycle: {}", chain.join(", ")));
        }
        let module = self.modules.iter().find(|module| module.0 == name);
        let &(_, source) = module.ok_or_else(|| format!("there is no module {name}"))?;
        for imported in names(&self.import, source) {
            self.add(imported, &chain)?;
        }

        let exports = names(&self.export, source).join(", ");
        let body = self.import.replace_all(source, |found: &Captures<'_>| {
            format!("const {} = modules[{:?}];", found[1].replace(" as ", ": "), &found[2])
        });
        let body = self.export.replace_all(&body, "$1");
        self.added.push(name);
        self.script +=
            &format!("modules[{name:?}] = (() => {{\n{body}return {{ {exports} }};\n}})();\n");
        Ok(())
    }
}

/// Both patterns have a name as their second group.
fn names<'a>(pattern: &Regex, source: &'a str) -> Vec<&'a str> {
    pattern.captures_iter(source).filter_map(|found| Some(found.get(2)?.as_str())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_runs_once_and_before_those_that_import_it() {
        let main = "import { b } from \"./b.js\";\nimport { A } from \"./a.js\";\nb(A);\n";
        let b = "import { A } from \"./a.js\";\nexport function b() {}\n";
        let modules = [("main.js", main), ("b.js", b), ("a.js", "export const A = 1;\n")];
        insta::assert_snapshot!(bundle(&modules, "main.js").unwrap(), @r#"
        const modules = {};
        modules["a.js"] = (() => {
        const A = 1;
        return { A };
        })();
        modules["b.js"] = (() => {
        const { A } = modules["a.js"];
        function b() {}
        return { b };
        })();
        modules["main.js"] = (() => {
        const { b } = modules["b.js"];
        const { A } = modules["a.js"];
        b(A);
        return {  };
        })();
        "#);
    }

    #[test]
    fn a_cycle_and_a_missing_module_are_refused() {
        let a = ("a.js", "import { b } from \"./b.js\";");
        let b = ("b.js", "import { a } from \"./a.js\";");
        let cycle = "the imports form a cycle: a.js, b.js, a.js";
        assert_eq!(bundle(&[a, b], "a.js").unwrap_err(), cycle);
        assert_eq!(bundle(&[a], "a.js").unwrap_err(), "there is no module b.js");
    }
}
