"""NetBox's own client against the emulator. The same tests pass against a real NetBox."""

import pynetbox
import pytest
from pynetbox import RequestError

from emulators.netbox import CURRENT, OLDER, Grant, Nautobot, NetBox
from harness.netbox import Site

PREFIXES = "ipam/prefixes/"
FORBIDDEN = {"detail": "You do not have permission to perform this action."}


@pytest.fixture
def client(netbox: Site):
    return pynetbox.api(netbox.url, netbox.token)


def add_ranges(client, count: int) -> list[int]:
    """The highest first, so that the order of ids is not that of ranges."""
    rows = [{"prefix": f"10.0.{number}.0/24"} for number in reversed(range(count))]
    return [row.id for row in client.ipam.prefixes.create(rows)]


def refused(call, *args, **kwargs) -> tuple[int, object]:
    with pytest.raises(RequestError) as caught:
        list(call(*args, **kwargs))
    return caught.value.req.status_code, caught.value.req.json()


def ids(rows) -> list[int]:
    return [row["id"] for row in rows]


class TestReading:
    def test_the_version_is_in_a_header(self, client):
        assert client.version == CURRENT

    def test_the_shape_of_a_row(self, netbox: Site, client):
        tag = client.extras.tags.create(name="Ours", slug="ours")
        role = client.ipam.roles.create(name="Data centre", slug="dc")
        vrf = client.ipam.vrfs.create(name="blue", rd="65000:1")
        client.ipam.prefixes.create(
            prefix="2001:DB8:0::/48", vrf=vrf.id, role=role.id, tags=[tag.id]
        )

        (row,) = netbox.rows()

        assert set(row) == {
            *("id", "url", "display_url", "display", "family", "prefix", "vrf", "scope_type"),
            *("scope_id", "scope", "tenant", "vlan", "status", "role", "is_pool", "mark_utilized"),
            *("description", "owner", "comments", "tags", "custom_fields", "created"),
            *("last_updated", "children", "_depth"),
        }
        assert (row["prefix"], row["family"]) == ("2001:db8::/48", {"value": 6, "label": "IPv6"})
        assert row["status"] == {"value": "active", "label": "Active"}
        assert row["vrf"] == {
            **{"id": vrf.id, "url": f"{netbox.url}/api/ipam/vrfs/{vrf.id}/"},
            **{"display": "blue (65000:1)", "name": "blue", "rd": "65000:1", "description": ""},
        }
        assert row["role"] == {
            **{"id": role.id, "url": role.url, "display": "Data centre"},
            **{"name": "Data centre", "slug": "dc", "description": ""},
        }
        assert row["tags"] == [
            {
                **{"id": tag.id, "url": tag.url, "display_url": tag.display_url},
                **{"display": "Ours", "name": "Ours", "slug": "ours", "color": "9e9e9e"},
            }
        ]

    def test_fields_trim_a_row(self, netbox: Site):
        id_ = netbox.add("10.0.0.0/24")

        page = netbox.request("GET", f"{PREFIXES}?fields=id,vrf,unheard_of").json()

        assert page["results"] == [{"id": id_, "vrf": None}]

    @pytest.mark.parametrize("threading", [False, True])
    def test_pages_by_offset_follow_the_ranges(self, netbox: Site, client, threading: bool):
        made = add_ranges(client, 7)
        prefixes = pynetbox.api(netbox.url, netbox.token, threading=threading).ipam.prefixes

        found = ids(prefixes.all(limit=3))

        assert (sorted(found, reverse=True) if threading else found) == made[::-1]
        assert prefixes.count() == 7

    def test_ordering_combines_with_bounds_on_the_id(self, client):
        made = add_ranges(client, 7)

        found = client.ipam.prefixes.filter(ordering="id", id__gte=made[1], id__lt=made[6], limit=2)

        assert ids(found) == made[1:6]

    def test_pages_by_key_have_no_count_and_end_on_a_short_one(self, netbox: Site, client):
        made = add_ranges(client, 4)

        pages, link = [], f"{netbox.url}/api/{PREFIXES}?start=0&limit=2"
        while link:
            page = netbox.request("GET", link.partition("/api/")[2]).json()
            pages.append((page["count"], ids(page["results"])))
            link = page["next"]

        assert pages == [(None, made[:2]), (None, made[2:]), (None, [])]
        by_key = pynetbox.api(netbox.url, netbox.token, pagination="cursor")
        assert ids(by_key.ipam.prefixes.all(limit=3)) == made

    @pytest.mark.parametrize(
        ("query", "message"),
        [
            ("0&ordering=id", "Ordering cannot be specified in conjunction with cursor-based"),
            ("0&offset=0", "'start' and 'offset' are mutually exclusive."),
            ("x", "Invalid 'start' parameter: must be a non-negative integer."),
        ],
    )
    def test_start_stands_alone(self, netbox: Site, query: str, message: str):
        reply = netbox.request("GET", f"{PREFIXES}?start={query}")

        assert reply.status_code == 400
        assert reply.json()[0].startswith(message)

    @pytest.mark.parametrize(("asked", "given"), [("5000", 1000), ("0", 1000), ("x", 50)])
    def test_the_limit_is_cut_in_silence(self, netbox: Site, asked: str, given: int):
        page = netbox.request("GET", f"{PREFIXES}?limit={asked}&offset=2000").json()

        previous = f"{netbox.url}/api/{PREFIXES}?limit={given}&offset={2000 - given}"
        assert page == {"count": 0, "next": None, "previous": previous, "results": []}

    def test_filters(self, netbox: Site, client):
        ours, other = (netbox.create("tags", name=name, slug=name) for name in ("ours", "other"))
        role = netbox.create("roles", name="Data centre", slug="dc")
        vrf = netbox.create("vrfs", name="blue")
        a = netbox.add("10.0.0.0/16", status="container", tags=[ours, other])
        b = netbox.add("10.0.1.0/24", role=role, tags=[ours])
        c = netbox.add("10.1.0.0/24", vrf=vrf)

        for query, expected in [
            ({"tag": "ours"}, [a, b]),
            ({"tag": ["ours", "other"]}, [a]),
            ({"tag__n": "ours"}, [c]),
            ({"role": "dc"}, [b]),
            ({"vrf_id": vrf}, [c]),
            ({"vrf_id": "null"}, [a, b]),
            ({"status__n": "container"}, [b, c]),
            ({"within_include": "10.0.0.0/16"}, [a, b]),
            ({"within_include": ["10.0.0.0/16", "10.1.0.0/16"]}, [c]),
            ({"within_include": "nonsense"}, []),
            ({"unheard_of": "1"}, [a, b, c]),
        ]:
            assert ids(client.ipam.prefixes.filter(**query)) == expected, query

    @pytest.mark.parametrize("name", ["tag", "tag__n", "role", "vrf", "status"])
    def test_a_filter_on_what_does_not_exist_is_refused(self, netbox: Site, client, name: str):
        # A VRF is chosen by its route distinguisher, and a role by its slug.
        netbox.create("vrfs", name="blue")
        netbox.create("roles", name="blue", slug="dc")

        message = "Select a valid choice. blue is not one of the available choices."
        assert refused(client.ipam.prefixes.filter, **{name: "blue"}) == (400, {name: [message]})

    def test_a_missing_slash_is_redirected(self, netbox: Site):
        reply = netbox.request("GET", "ipam/prefixes?limit=1")

        assert (reply.status_code, reply.headers["Location"]) == (301, f"/api/{PREFIXES}?limit=1")
        assert netbox.request("POST", "ipam/prefixes", []).status_code == 404


class TestWriting:
    def test_text_is_trimmed_and_tags_survive_a_change(self, netbox: Site, client):
        netbox.create("tags", name="Ours", slug="ours")
        text = {"description": f" {'é' * 200} ", "comments": "\n a\r\nb \n"}
        (made,) = client.ipam.prefixes.create(
            [{"prefix": "10.0.0.0/24", "tags": [{"slug": "ours"}], **text}]
        )

        client.ipam.prefixes.update(
            [{"id": made.id, "status": "deprecated", "changelog_message": "gone"}]
        )

        row = client.ipam.prefixes.get(made.id)
        assert (row.description, row.comments) == ("é" * 200, "a\r\nb")
        assert (row.status.value, [tag.slug for tag in row.tags]) == ("deprecated", ["ours"])

    @pytest.mark.parametrize(
        ("field", "value", "message"),
        [
            ("prefix", "0.0.0.0/0", "Cannot create prefix with /0 mask."),
            (
                "prefix",
                "10.2.0.5/24",
                "10.2.0.5/24 is not a valid prefix. Did you mean 10.2.0.0/24?",
            ),
            ("prefix", "nope", "Invalid IP prefix format: nope"),
            ("prefix", "10.0.0.0/24", "Duplicate prefix found in global table: 10.0.0.0/24"),
            ("description", "é" * 201, "Ensure this field has no more than 200 characters."),
            ("description", "a\0", "Null characters are not allowed."),
            ("comments", None, "This field may not be null."),
            ("status", "gone", "gone is not a valid choice."),
            ("vrf", 999999, "Related object not found using the provided numeric ID: 999999"),
            (
                "tags",
                [{"slug": "no"}],
                "Related object not found using the provided attributes: {'slug': 'no'}",
            ),
        ],
        ids=lambda value: ascii(value)[:20],
    )
    def test_one_bad_row_spoils_a_list(self, client, field: str, value: object, message: str):
        rows = [{"prefix": "10.0.0.0/24"}, {"prefix": "10.0.1.0/24", field: value}]

        assert refused(client.ipam.prefixes.create, rows) == (
            400,
            {
                "detail": "1 of 2 objects could not be created.",
                "errors": [{"index": 1, "errors": {field: [message]}}],
            },
        )
        assert client.ipam.prefixes.count() == 0

    def test_a_list_of_changes_is_all_or_nothing(self, netbox: Site, client):
        first, second = netbox.add("10.0.0.0/24"), netbox.add("10.0.1.0/24")
        before = netbox.rows()
        good = {"id": first, "description": "changed"}

        bad = refused(client.ipam.prefixes.update, [good, {"id": second, "status": "gone"}])
        missing = refused(client.ipam.prefixes.update, [good, {"id": 999999}])

        assert bad[1] == {
            "detail": "1 of 2 objects could not be updated.",
            "errors": [{"id": second, "errors": {"status": ["gone is not a valid choice."]}}],
        }
        assert missing[1] == {
            "detail": "1 of 2 objects could not be found.",
            "errors": [{"id": 999999, "errors": {"id": ["Object with ID 999999 does not exist"]}}],
        }
        assert netbox.rows() == before

    def test_changes_are_made_in_the_order_of_the_table(self, netbox: Site, client):
        blue, red = netbox.create("vrfs", name="blue"), netbox.create("vrfs", name="red")
        in_blue, in_global = netbox.add("10.0.0.0/24", vrf=blue), netbox.add("10.0.0.0/24")
        moves = [{"id": in_blue, "vrf": red}, {"id": in_global, "vrf": blue}]

        status, body = refused(client.ipam.prefixes.update, moves)

        assert (status, ids(body["errors"])) == (400, [in_global])

    @pytest.mark.parametrize("status", ["container", "deprecated"])
    def test_no_status_excuses_a_duplicate(self, netbox: Site, client, status: str):
        strict = netbox.create("vrfs", name="blue")
        lax = netbox.create("vrfs", name="blue", enforce_unique=False)
        for vrf in (None, strict, lax, lax):
            netbox.add("10.0.0.0/24", status=status, vrf=vrf)

        for vrf, place in [(None, "global table"), (strict, "VRF blue")]:
            message = f"Duplicate prefix found in {place}: 10.0.0.0/24"
            answer = refused(client.ipam.prefixes.create, prefix="10.0.0.0/24", vrf=vrf)
            assert answer == (400, {"prefix": [message]})

    def test_a_long_changelog_message_is_a_server_error(self, client):
        rows = [{"prefix": "10.0.0.0/24", "changelog_message": "x" * 201}]

        assert refused(client.ipam.prefixes.create, rows)[0] == 500
        assert client.ipam.prefixes.count() == 0

    def test_fields_trim_the_request_too(self, netbox: Site):
        row = {"prefix": "10.0.0.0/24", "description": "lost"}

        assert netbox.request("POST", f"{PREFIXES}?fields=id,prefix", [row]).status_code == 201
        assert [row["description"] for row in netbox.rows()] == [""]

    def test_tags_are_unique_and_names_are_short(self, client):
        client.extras.tags.create(name="Ours", slug="ours")

        assert refused(client.extras.tags.create, name="Ours", slug="ours")[1] == {
            "name": ["tag with this name already exists."],
            "slug": ["tag with this slug already exists."],
        }
        assert set(refused(client.extras.tags.create, name="a.b", slug="a.b")[1]) == {"slug"}
        assert refused(client.ipam.vrfs.create, name="x" * 101)[1] == {
            "name": ["Ensure this field has no more than 100 characters."]
        }


class TestTokens:
    @pytest.mark.parametrize("version", [1, 2])
    def test_one_that_only_reads(self, netbox: Site, version: int):
        id_ = netbox.add("10.0.0.0/24")
        client = pynetbox.api(netbox.url, netbox.add_token(Grant(writes=False), version))

        assert ids(client.ipam.prefixes.all()) == [id_]
        assert refused(client.ipam.prefixes.create, prefix="10.0.1.0/24") == (403, FORBIDDEN)

    @pytest.mark.parametrize(
        ("token", "detail"),
        [
            ("nbt_wrong.wrong", "Invalid v2 token"),
            ("wrong", "Invalid v1 token"),
            (None, "Authentication credentials were not provided."),
        ],
    )
    def test_a_bad_one(self, netbox: Site, token: str | None, detail: str):
        client = pynetbox.api(netbox.url, token)

        assert refused(client.ipam.prefixes.all) == (403, {"detail": detail})

    def test_a_constraint_hides_rows_in_silence(self, netbox: Site):
        seen, hidden = netbox.add("10.0.0.0/24"), netbox.add("10.1.0.0/24")
        grant = Grant(tables=("prefixes",), within="10.0.0.0/16")
        client = pynetbox.api(netbox.url, netbox.add_token(grant))
        prefixes = client.ipam.prefixes

        assert (ids(prefixes.all()), prefixes.count()) == ([seen], 1)
        assert refused(client.ipam.vrfs.all) == (403, FORBIDDEN)
        assert refused(prefixes.create, [{"prefix": "10.1.0.0/24"}])[0] == 400
        assert refused(prefixes.create, [{"prefix": "10.2.0.0/24"}])[0] == 403
        assert refused(prefixes.update, [{"id": hidden, "description": "x"}])[0] == 400


def test_an_older_release_pages_only_by_offset():
    with NetBox(OLDER) as older:
        client = pynetbox.api(older.url, older.token)
        made = add_ranges(client, 5)

        assert client.version == OLDER
        assert ids(client.ipam.prefixes.filter(start=made[3], limit=2)) == made[::-1]
        rows = [{"prefix": "10.1.0.0/24"}, {}]
        required = {"prefix": ["This field is required."]}
        assert refused(client.ipam.prefixes.create, rows) == (400, [{}, required])


def test_nautobot_names_related_objects_only_when_asked(nautobot: Nautobot):
    nautobot.add("10.0.0.0/24", role="dc", vrfs=["blue"])
    prefixes = pynetbox.api(nautobot.url, nautobot.token).ipam.prefixes

    (plain,) = map(dict, prefixes.all())
    (deep,) = map(dict, prefixes.filter(depth=1, exclude_m2m="false"))

    assert set(plain["role"]) == {"id", "object_type", "url"}
    assert "vrfs" not in plain
    assert (deep["role"]["name"], deep["vrfs"][0]["name"]) == ("dc", "blue")
    assert refused(prefixes.filter, ordering="id") == (400, {"ordering": ["Unknown filter field"]})
