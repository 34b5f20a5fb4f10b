//! Terraform's addresses, such as `module.net["eu"].aws_subnet.app[0]`.

use serde_json::Value;

use crate::support::text::toml_string;

/// The parts between the dots, each as its name and its key, such as `app` and `[0]`.
pub fn steps(address: &str) -> Vec<(&str, &str)> {
    let (mut parts, mut start, mut in_text) = (Vec::new(), 0, false);
    let mut chars = address.char_indices();
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' if in_text => _ = chars.next(),
            '"' => in_text = !in_text,
            '.' if !in_text => parts.push(&address[std::mem::replace(&mut start, at + 1)..at]),
            _ => {}
        }
    }
    parts.push(&address[start..]);
    parts.into_iter().map(|part| part.split_at(part.find('[').unwrap_or(part.len()))).collect()
}

/// The block that an address is an instance of, such as `module.net.aws_subnet.app`.
pub fn without_keys(address: &str) -> String {
    Vec::from_iter(steps(address).into_iter().map(|(name, _)| name)).join(".")
}

/// The block that makes a resource by `count`, and the resource's index in it.
pub fn counted(address: &str) -> Option<(&str, usize)> {
    let (block, index) = address.strip_suffix(']')?.rsplit_once('[')?;
    Some((block, index.parse().ok()?))
}

/// An instance's key, as code spells it. HCL escapes as TOML does, and has templates as well.
pub fn key(index: &Value) -> String {
    match index {
        Value::Number(number) => format!("[{number}]"),
        Value::String(key) => {
            format!("[{}]", toml_string(key).replace("${", "$${").replace("%{", "%%{"))
        }
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_taken_out_of_an_address() {
        assert_eq!(without_keys("aws_vpc.main"), "aws_vpc.main");
        let address = r#"module.a["x.y]\"["].aws_subnet.b[0]"#;
        assert_eq!(without_keys(address), "module.a.aws_subnet.b");
    }

    #[test]
    fn a_key_is_no_template() {
        assert_eq!(key(&"${a} %{b} $c\u{8}".into()), r#"["$${a} %%{b} $c\u0008"]"#);
    }
}
