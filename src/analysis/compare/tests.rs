use std::collections::BTreeSet;

use serde_json::json;
use subnetctl_core::Invalid;

use super::{Comparison, compare};
use crate::engine::Engine;
use crate::formats::sheets::{ColumnChoice, read};
use crate::fuzz::{accounted_rows, check_rows_are_accounted_for};
use crate::space::Snapshot;
use crate::testing::{World, subnet, vpc, with};

const SUBNETS: usize = 8;

fn id(number: usize) -> String {
    format!("subnet-{number:017x}")
}

/// The VPC `shop`, with `app-N` of `crew-N` on 10.0.N.0/24, and the empty VPC `lab`.
struct SampleCloud(Engine, Snapshot);

impl SampleCloud {
    async fn new() -> Self {
        let shop = with(vpc("vpc-0000000a", &["10.0.0.0/16"]), json!({"name": "shop"}));
        let lab = with(vpc("vpc-0000000b", &["10.1.0.0/16"]), json!({"name": "lab"}));
        let subnets: Vec<_> = (0..SUBNETS)
            .map(|n| {
                let fields = json!({
                    "name": format!("app-{n}"),
                    "region": "eu-central-1",
                    "tags": {"hs/owner": format!("crew-{n}")},
                });
                with(subnet(&shop, &id(n), &[format!("10.0.{n}.0/24").as_str()]), fields)
            })
            .collect();
        let world = World::new(&[shop, lab], &subnets);
        let (engine, snapshot) = world.read("").await;
        Self(engine, snapshot)
    }

    fn compare(&self, text: &str, choices: &[&str]) -> Result<Comparison, Invalid> {
        let choices: Vec<ColumnChoice> = choices.iter().map(|it| it.parse().unwrap()).collect();
        compare(&[read::plain(text).unwrap()], &choices, &self.0.scope, &self.1.inventory)
    }
}

fn matched(result: &Comparison) -> Vec<(usize, String)> {
    result.matched.iter().map(|it| (it.place.row, it.id.clone())).collect()
}

#[tokio::test]
async fn rows_keep_the_numbers_that_a_spreadsheet_shows() {
    let cloud = SampleCloud::new().await;
    let sheet = "\nOur subnets, 2026;\n\nCIDR Block;Notes\n 10.0.0.0/24 \
                 ;\"two\nlines\"\n;\n\n10.0.1.7/24;b\n10.0.2.0/24;TBD\n";
    for sheet in [sheet.to_owned(), sheet.replace('\n', "\r\n")] {
        let result = cloud.compare(&sheet, &[]).unwrap();
        assert_eq!(matched(&result), [(5, id(0)), (9, id(2))]);
        assert_eq!(result.unreadable[0].place.row, 8);
        assert_eq!(accounted_rows(&result), [2, 4, 5, 8, 9]);
    }
}

#[tokio::test]
async fn a_vague_title_is_judged_by_its_cells_and_a_mask_can_stand_apart() {
    let sheet = "ID,Subnet,Netmask,Owner\n24,10.0.2.0,255.255.255.0,crew-2";
    assert_eq!(matched(&SampleCloud::new().await.compare(sheet, &[]).unwrap()), [(2, id(2))]);
}

#[tokio::test]
async fn a_doubt_is_the_users_to_settle() {
    let cloud = SampleCloud::new().await;
    let sheet = "CIDR,Owner,Team\n10.0.0.0/24,a,crew-0";
    assert!(cloud.compare(sheet, &[]).unwrap_err().hint.unwrap().contains("--column owner="));
    assert_eq!(matched(&cloud.compare(sheet, &["owner=team"]).unwrap()), [(2, id(0))]);
    let error = cloud.compare(sheet, &["owner=team", "name=Label"]).unwrap_err();
    assert!(error.cause.contains("no column \"Label\""));

    let sheet = "10.0.0.0/24,10.0.1.0/24";
    assert!(cloud.compare(sheet, &[]).unwrap_err().hint.unwrap().contains("--column cidr=\"#2\""));
    assert_eq!(matched(&cloud.compare(sheet, &["cidr=#2"]).unwrap()), [(1, id(1))]);
}

/// A sheet, and what each of its rows was made to be.
#[derive(Default)]
struct GeneratedSheet {
    lines: Vec<String>,
    headers: BTreeSet<usize>,
    decorations: Vec<usize>,
    matched: Vec<(usize, String)>,
    gone: Vec<usize>,
    broken: Vec<usize>,
}

impl GeneratedSheet {
    /// Gives the row's number.
    fn push(&mut self, line: String) -> usize {
        self.lines.push(line);
        self.lines.len()
    }

    fn push_header(&mut self, line: String) {
        let row = self.push(line);
        self.headers.insert(row);
    }

    fn add_table(&mut self, random: &mut fastrand::Rng) {
        // The range, the name, the owner, a note and the network's range.
        let mut order: Vec<usize> = (0..random.usize(2..=5)).collect();
        random.shuffle(&mut order);
        let line =
            |cells: [&str; 5]| order.iter().map(|at| cells[*at]).collect::<Vec<_>>().join(",");
        let has_known_titles = random.bool();
        let header = line(if has_known_titles {
            ["CIDR", "Name", "Owner", "Notes", "VPC CIDR"]
        } else {
            ["Bereich", "Bezeichnung", "Abteilung", "Hinweis", "Oberhalb"]
        });
        self.push(String::new());
        if random.bool() {
            let row = self.push("Our ranges".into());
            self.decorations.push(row);
            self.push(String::new());
        }
        let is_stacked = has_known_titles && random.bool();
        if is_stacked {
            self.push_header(line(["Subnet", "Subnet", "Other", "Other", "Other"]));
        }
        self.push_header(header.clone());
        for position in 0..random.usize(1..6) {
            if position > 0 && has_known_titles && !is_stacked && random.usize(..4) == 0 {
                self.push_header(header.clone());
            }
            // The first row is sound, so that there is something to judge the columns by.
            let fate = if position == 0 { 2 } else { random.usize(..6) };
            let n = if fate == 0 { 100 + position } else { random.usize(..SUBNETS) };
            let is_broken = fate == 1 && has_known_titles;
            let range = format!("10.0.{n}.{}/24", u8::from(is_broken));
            let (name, owner) = (format!("app-{n}"), format!("crew-{n}"));
            let row = self.push(line([&range, &name, &owner, "fine", "10.0.0.0/16"]));
            match fate {
                0 => self.gone.push(row),
                _ if is_broken => self.broken.push(row),
                _ => self.matched.push((row, id(n))),
            }
        }
    }
}

#[tokio::test]
async fn every_row_of_a_generated_sheet_is_read_as_what_it_is() {
    let cloud = SampleCloud::new().await;
    for seed in 0..500 {
        let (mut random, mut sheet) = (fastrand::Rng::with_seed(seed), GeneratedSheet::default());
        for _ in 0..random.usize(1..5) {
            sheet.add_table(&mut random);
        }
        let text = sheet.lines.join("\n");
        let case = format!("seed {seed}:\n{text}");

        let result = cloud.compare(&text, &[]).unwrap_or_else(|error| panic!("{error}, {case}"));

        let filled = (1..=sheet.lines.len()).filter(|row| !sheet.lines[row - 1].is_empty());
        assert_eq!(accounted_rows(&result), Vec::from_iter(filled), "{case}");
        assert_eq!(matched(&result), sheet.matched, "{case}");
        let gone = Vec::from_iter(result.missing_in_cloud.iter().map(|it| it.place.row));
        assert_eq!(gone, sheet.gone, "{case}");
        let broken = Vec::from_iter(result.unreadable.iter().map(|it| it.place.row));
        assert_eq!(broken, sheet.broken, "{case}");
        let decorations = Vec::from_iter(result.reading.decorations.iter().map(|it| it.row));
        assert_eq!(decorations, sheet.decorations, "{case}");
        let headers = result.reading.tables.iter().flat_map(|it| it.header_rows.iter().copied());
        assert_eq!(BTreeSet::from_iter(headers), sheet.headers, "{case}");
    }
}

#[test]
fn every_row_of_a_jumble_is_accounted_for_once() {
    let cells = [
        "",
        "",
        "CIDR",
        "Name",
        "Subnet",
        "Subnet ID",
        "Owner",
        "10.0.0.0/8",
        "10.0.1.0/24",
        "10.0.0.0",
        "/24",
        "subnet-0123456789abcdef0",
        "free",
        "Total",
        "---",
        "web",
        "Old ones",
    ];
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let delimiter = if random.bool() { "," } else { "|" };
        let mut text = String::new();
        for _ in 0..random.usize(1..12) {
            let row =
                Vec::from_iter((0..random.usize(..4)).map(|_| cells[random.usize(..cells.len())]));
            text += &row.join(delimiter);
            text.push('\n');
        }
        check_rows_are_accounted_for(&text);
    }
}

#[test]
fn markdown_is_read_as_it_is_shown_and_no_row_is_lost() {
    let text = "# Ours\r\rName | CIDR\r--|--\r[a\\|b](c.md) &amp; **d** | `10.0.0.0/24`<br>e\r\r\
                | after a gap | 10.0.1.0/24 |";
    let tab = read::plain(text).unwrap();
    let rows = Vec::from_iter(tab.rows.iter().map(|row| (row.number, row.cell(0), row.cell(1))));
    let expected = [
        (3, "Name", "CIDR"),
        (4, "--", "--"),
        (5, "a|b & d", "10.0.0.0/24\ne"),
        (7, "after a gap", "10.0.1.0/24"),
    ];
    assert_eq!((rows, &tab.prose), (expected.into(), &vec![1]));
}
