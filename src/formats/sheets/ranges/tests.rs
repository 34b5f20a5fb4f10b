use subnetctl_core::sheet::Cell;

use super::read_ranges;
use crate::formats::sheets::export;

/// Each range with its description, or the error.
fn read(text: &str) -> Result<Vec<String>, String> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("ranges");
    std::fs::write(&path, text).unwrap();
    let mut lines = Vec::new();
    for range in read_ranges(&path, directory.path()).map_err(|error| error.to_string())? {
        lines.push(format!("{} {}", range.cidr, range.description.unwrap_or("-".into())));
    }
    Ok(lines)
}

#[test]
fn every_form_gives_the_same_ranges() {
    for text in [
        "# Sites\n10.1.0.0/16  Head office\n\n10.2.0.0/16, 10.3.0.0/16\n",
        "10.1.0.0/16 Head office\r10.2.0.0/16\r10.3.0.0/16\r",
        "Prefix,Status,Role,Description\n10.1.0.0/16,Active,Container,Head office\n\
         10.2.0.0/16,Active,,\n10.3.0.0/16,Active,,\n",
        "10.1.0.0/16 # Head office\r\n10.2.0.0/16\r\n\"10.3.0.0/16\"\r\n",
        "ID,Prefix,Status,Prefix (Flat),Description\n1,10.0.0.0/8,Container,10.0.0.0/8,All\n\
         2,10.1.0.0/16,Active,10.1.0.0/16,Head office\n3,10.2.0.0/16,Deprecated,10.2.0.0/16,\n\
         4,10.3.0.0/16,Reserved,10.3.0.0/16,\n",
        "Name;Network address;Mask\nHead office;10.1.0.0;255.255.0.0\n\nCIDR;Owner\n\
         \"10.2.0.0/16 (old, in use), 10.3.0.0/16\";lab\n",
        "| Name | CIDR |\n|---|---|\n| Head office | 10.1.0.0/16 |\n| | 10.2.0.0/16 |\n\
         | | 10.3.0.0/16 |\n",
        "prefix,type,status,description\n10.0.0.0/8,container,Active,All\n\
         10.1.0.0/16,network,Active,Head office\n10.2.0.0/16,pool,Active,\n10.3.0.0/16,network,,\n",
        "Name,Prefix,Type\nHead office,10.1.0.0/16,vm\n,10.2.0.0/16,container\n,10.3.0.0/16,vm\n",
        "header-network,address*,netmask*,EA-Site,comment\n\
         header-networkcontainer,address*,netmask*,comment\n\
         header-ipv6networkcontainer,address*,cidr*,comment\n\
         networkcontainer,10.0.0.0,8,All\nnetwork,10.1.0.0,255.255.0.0,Rome,Head office\n\
         ipv6networkcontainer,fd00::,16,All\n\
         network,10.2.0.0,255.255.0.0,Oslo,\nnetwork,10.3.0.0,255.255.0.0,Oslo,\n",
        r#"[{"prefix": "10.0.0.0/8", "type": {"value": "container"}, "status": {"id": "a"}},
            {"prefix": "10.1.0.0/16", "type": {"value": "network"}, "description": "Head office"},
            {"prefix": "10.2.0.0/16", "type": "pool"}, {"prefix": "10.3.0.0/16"}]"#,
        r#"{"count": 4, "next": null, "results": [
            {"prefix": "10.0.0.0/8", "status": {"value": "container"}},
            {"prefix": "10.1.0.0/16", "status": {"value": "active"}, "description": "Head office"},
            {"prefix": "10.2.0.0/16", "description": ""}, {"prefix": "10.3.0.0/16"}]}"#,
    ] {
        let expected = ["10.1.0.0/16 Head office", "10.2.0.0/16 -", "10.3.0.0/16 -"];
        assert_eq!(read(text).unwrap(), expected, "{text}");
    }
}

#[test]
fn no_row_is_passed_over() {
    for (text, expected) in [
        ("", "it is empty"),
        ("# Nothing yet\n", "it is empty"),
        ("Prefix,Status\n", "it is empty"),
        ("[]", "it is empty"),
        ("10.1.0.0/16\n\nthe lab\n", "row 3 cannot be read"),
        ("10.1.0.0/16,Head office,10.2.0.0/16\n", "line 1 cannot be read"),
        ("10.1.0.0 255.255.0.0\n", "row 1 cannot be read"),
        ("10.1.0.0/16 10.2.0.1/16\n", "did you mean 10.2.0.0/16?"),
        ("CIDR,Name,,Old\n10.1.0.0/16,a,,\n10.2.0.0/16,b,,10.9.0.0/16\n", "line 3 cannot be read"),
        ("Prefix,Status\n10.1.0.0/16,Active\n,Active\n", "row 3 cannot be read"),
        ("CIDR,Name\n\"10.1.0.0/16, 10.2.0/16\",lab\n", "row 2 cannot be read"),
        (r#"[{"prefix": "10.1.0.0/16"}, {"id": 7}]"#, "row 2 cannot be read"),
        (r#"{"count": 51, "results": [{"prefix": "10.1.0.0/16"}]}"#, "only one page"),
        (
            r#"{"count": null, "next": null, "results": [{"prefix": "10.1.0.0/16"}]}"#,
            "only one page",
        ),
        (r#"{"count": 1, "results": [{"prefix": "10.0.0.0/8"}]}"#, "without `brief`"),
        (r#"[{"url": "/1/", "prefix": "10.0.0.0/8", "_depth": 0}]"#, "without `brief`"),
        ("Prefijo,Estado\n10.0.0.0/8,Contenedor\n10.1.0.0/16,Activo\n", "choose English"),
        ("Prefiks,Status\n10.0.0.0/8,Pojemnik\n", "choose English"),
        ("header-network,CIDR\nnetwork,10.1.0.0/16\nrange,10.2.0.0/16\n", "row 3 has no header"),
        (r#"{"results": [{"prefix": "10.1.0.0/16"}"#, "line 1 is not"),
    ] {
        let error = read(text).expect_err(text);
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn a_range_that_no_row_takes_is_named_with_its_line() {
    for (text, line, range) in [
        (
            "Name,CidrBlock,More\na,10.0.0.0/16,\"['10.1.0.0/16']\"\nb,10.9.0.0/16,[]",
            2,
            "10.1.0.0/16",
        ),
        (
            "- All: `10.0.0.0/15`\n\n| Subnet | CIDR |\n|-|-|\n| web | 10.0.1.0/24 |",
            1,
            "10.0.0.0/15",
        ),
        ("| Name | CIDR |\n|-|-|\n| web | 10.0.1.0/24 | 10.2.0.0/16 |", 3, "10.2.0.0/16"),
        ("Name,CIDR\na,10.1.0.0/24\nSite B 10.2.0.0/16,\nb,10.2.0.0/24", 3, "10.2.0.0/16"),
        ("Name,CIDR\na,10.1.0.0/16 (and 10.2.0.0/16)", 2, "10.2.0.0/16"),
        ("CIDR,Notes\n10.1.0.0/16,\"and\nfd00::/48\"", 3, "fd00::/48"),
        ("Prefix,Status,Notes\n10.0.0.0/8,Container,with 10.2.0.0/16", 2, "10.2.0.0/16"),
        ("10.1.0.0/16, 10.2.0.0 255.255.0.0", 1, "10.2.0.0/16"),
        ("10.1.0.0/24, 10.1.0.0 255.255.0.0", 1, "10.1.0.0/16"),
        ("10.1.0.0/16,rack #2,10.2.0.0/16", 1, "10.2.0.0/16"),
        ("10.1.0.0/16 and 10.2.0.0", 1, "10.2.0.0 is"),
        ("10.1.0.0/16 and 10.2.300.0/24", 1, "10.2.300.0"),
        (r#"[{"prefix": "10.1.0.0/16", "description": "and 10.2.0.0/16"}]"#, 1, "10.2.0.0/16"),
    ] {
        let error = read(text).expect_err(text);
        assert!(
            error.contains(&format!("line {line} ")) && error.contains(range),
            "{text}: {error}"
        );
    }
}

#[test]
fn a_workbook_is_scanned_too() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("ranges.xlsx");
    let rows = [["Name", "CIDR"], ["lab", "10.1.0.0/16 (and 10.2.0.0/16)"]];
    let rows = rows.map(|row| row.map(|text| Cell::Text(text.into())).to_vec());
    std::fs::write(&path, export::xlsx(&rows).unwrap()).unwrap();
    let error = read_ranges(&path, directory.path()).unwrap_err().to_string();
    assert!(["row 2", "Subnets", "10.2.0.0/16"].iter().all(|it| error.contains(it)), "{error}");
}

#[test]
fn hosts_comments_and_ranges_that_are_taken_anyway_do_no_harm() {
    for text in [
        "CIDR,Gateway,DNS,Notes\n10.2.0.0/16,10.2.0.1,8.8.8.8,route 0.0.0.0/0\n\
         10.3.0.0/16,10.3.0.1,10.9.0.53,DHCP 10.3.0.10 - 10.3.0.99",
        "All of 10.2.0.0/15\n\n| CIDR |\n|-|\n| 10.2.0.0/16 |\n| 10.3.0.0/16 |",
        "CIDR,Type\n10.2.0.0/16,container\n10.3.0.0/16,container",
        "#10.8.0.0/16\n10.2.0.0/16 # was 10.9.0.0/16\n10.3.0.0/16",
        "Network,Status,VLAN,Mask\n10.0.0.0,Container,1,255.0.0.0\n\
         10.2.0.0,Active,2,255.255.0.0\n10.3.0.0,Active,3,255.255.0.0",
    ] {
        assert_eq!(read(text).map(|ranges| ranges.len()), Ok(2), "{text}");
    }
}
