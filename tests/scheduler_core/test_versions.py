"""Which version a row gives, and whether it may ship."""

from copy import copy

import pytest

from scheduler_core.results import Allocated, Estimate, Listing, Row
from scheduler_core.versions import Versions

ESTIMATE = Estimate(sgpr=1, vgpr=1, agpr=0, cycles=1)
VGPRS = {"compiler": 10, "control": 20, "ours": 30, "stored": 40}


def row_with(*makers, **fields):
    row = Row(**{"module": "m", "name": "k", "mcpu": "gfx90a", "strategy": "best"} | fields)
    for maker in makers:
        Versions(row).put(maker, Allocated(vgpr=VGPRS[maker]), Listing(digest=maker, wave_size=64))
    return row


def test_versions_are_stored_in_the_released_fields():
    row = row_with(*VGPRS)
    assert [each.vgpr for each in (row.llvm, row.control, row.final, row.shipped)] == [
        10,
        20,
        30,
        40,
    ]
    assert (row.listings["llvm"].digest, row.listings["shipped"].digest) == ("compiler", "stored")
    assert [each.listing.digest for each in Versions(row)] == list(VGPRS)


@pytest.mark.parametrize(
    ("makers", "shipping"),
    [((), "estimate"), (("compiler", "ours"), "compiler"), (tuple(VGPRS), "stored")],
)
def test_our_order_ships_only_once_it_is_stored(makers, shipping):
    assert Versions(row_with(*makers, after=ESTIMATE)).shipping.maker == shipping


def test_a_written_schedule_of_an_earlier_release_has_the_listing_of_our_order():
    row = row_with("ours", schedule="written")
    row.shipped = row.final
    assert Versions(row).stored.listing.digest == "ours"


def test_a_change_leaves_the_copies_of_a_row_alone():
    row = row_with("compiler", "ours")
    Versions(other := copy(row)).put("ours", None)
    Versions(other).withhold("too-large")
    assert (list(other.listings), list(row.listings)) == (["llvm"], ["llvm", "final"])
    assert Versions(row).ours.may_ship


@pytest.mark.parametrize(
    ("reason", "route", "unfit"),
    [
        ("final-check", "plugin", ["ours"]),
        ("stored-wrong", "plugin", ["stored"]),
        ("lost-in-mir", "triton", ["ours"]),
        pytest.param("lost-in-mir", "plugin", [], id="the-plug-in-needs-no-mir"),
    ],
)
def test_a_reason_withholds_only_the_version_that_it_is_about(reason, route, unfit):
    row = row_with(*VGPRS, route=route)
    Versions(row).withhold(reason, "why")
    row.notes = ()  # no sentence decides
    assert [each.maker for each in Versions(row) if not each.may_ship] == unfit
