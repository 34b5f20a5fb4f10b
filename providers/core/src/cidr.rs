//! Address ranges as people write them.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::{CloudResult, ErrorKind, Invalid};

/// As [`parse_with_hint`], with the error in one line.
pub fn parse(text: &str) -> Result<IpNet, String> {
    parse_with_hint(text).map_err(|invalid| invalid.to_string())
}

/// Parses a range strictly. Where the text is close to one, the hint gives the likely meaning.
pub fn parse_with_hint(text: &str) -> Result<IpNet, Invalid> {
    let text = text.trim();
    let not_a_range =
        || Invalid::new(format!("`{text}` is not an address range such as 10.20.0.0/16"));
    let Some((address, length)) = text.split_once('/') else {
        return Err(match text.parse::<IpAddr>() {
            Ok(_) => Invalid::hinted(
                format!("`{text}` has no prefix length"),
                "add one, as in 10.20.0.0/16",
            ),
            Err(_) => not_a_range(),
        });
    };
    let (address, length) = (address.trim(), length.trim());
    let unpadded = without_leading_zeros(address);
    let range = match (unpadded.as_deref().unwrap_or(address).parse(), length.parse()) {
        (Ok(address), Ok(length)) => IpNet::new(address, length).map_err(|_| not_a_range())?,
        _ => return Err(not_a_range()),
    };
    let meant = range.trunc();
    if unpadded.is_some() {
        // Some parsers read 010 as octal, so it has two meanings.
        Err(Invalid::hinted(
            format!("`{text}` has a leading zero"),
            format!("did you mean {meant}?"),
        ))
    } else if range != meant {
        Err(Invalid::hinted(
            format!("`{text}` has host bits set"),
            format!("did you mean {meant}?"),
        ))
    } else {
        Ok(range)
    }
}

/// Parses a range, or a single address as the smallest range.
pub fn parse_range_or_address(text: &str) -> Result<IpNet, String> {
    match text.trim().parse::<IpAddr>() {
        Ok(address) => Ok(address.into()),
        Err(_) => parse(text),
    }
}

fn without_leading_zeros(address: &str) -> Option<String> {
    let octets: Result<Vec<u8>, _> = address.split('.').map(str::parse).collect();
    let [a, b, c, d] = octets.ok()?[..] else {
        return None;
    };
    let plain = format!("{a}.{b}.{c}.{d}");
    (plain != address).then_some(plain)
}

/// A range in a cloud's reply. One that cannot be read fails the read, and is never passed over.
pub fn from_cloud(text: &str) -> CloudResult<IpNet> {
    let range = text.parse::<IpNet>().map(|range| range.trunc());
    range.map_err(|_| {
        ErrorKind::Malformed.error(format!("the reply has `{text}` for an address range"))
    })
}

/// Two ranges either nest or are apart.
pub fn overlap(a: IpNet, b: IpNet) -> bool {
    a.contains(&b) || b.contains(&a)
}

pub fn is_ipv4(range: &IpNet) -> bool {
    matches!(range, IpNet::V4(_))
}

/// How many addresses a range holds. All of IPv6 saturates.
pub fn size(range: IpNet) -> u128 {
    let host_bits = u32::from(range.max_prefix_len() - range.prefix_len());
    1u128.checked_shl(host_bits).unwrap_or(u128::MAX)
}

/// `None` for IPv6, whose addresses nobody counts.
pub fn ipv4_size(range: IpNet) -> Option<u64> {
    if is_ipv4(&range) { u64::try_from(size(range)).ok() } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_misses_are_refused_with_the_likely_meaning() {
        for (text, expected) in [
            ("10.0.1.7/24", "host bits set; did you mean 10.0.1.0/24?"),
            ("10.020.0.0/16", "leading zero; did you mean 10.20.0.0/16?"),
            ("10.0.0.0", "has no prefix length"),
            ("10.0.0.0/33", "is not an address range"),
            ("10.0.0/24", "is not an address range"),
        ] {
            let error = parse(text).expect_err(text);
            assert!(error.contains(expected), "{text}: {error}");
        }
    }

    #[test]
    fn stray_spaces_and_upper_case_have_one_meaning() {
        assert_eq!(parse(" 10.0.0.0 / 8 "), parse("10.0.0.0/8"));
        let range = parse("2001:DB8::/32").expect("a range");
        assert_eq!(range.to_string(), "2001:db8::/32");
    }
}
