import pytest
import yaml

from scheduler_core.mir.function_info import with_fields
from tests.support.core import analyse_body, checked


def reordered(body, order):
    text = checked(analyse_body(body), order)
    return [line.strip() for line in text.partition("bb.0:\n")[2].splitlines()[:-1]]


@pytest.mark.parametrize(
    ("plain", "marked"),
    [
        ("{}:sgpr_64 = S_MOV_B32 1", "undef {}:sgpr_64 = S_MOV_B32 1"),
        ("early-clobber {}:sgpr_64 = COPY 1", "undef early-clobber {}:sgpr_64 = COPY 1"),
        ("KILL implicit-def {}:sgpr_64", "KILL implicit-def undef {}:sgpr_64"),
        (
            'INLINEASM &"undef ", 0, 10, def {}:sgpr_64',
            'INLINEASM &"undef ", 0, 10, def undef {}:sgpr_64',
        ),
    ],
)
def test_undef_moves_to_the_first_partial_def(plain, marked):
    end = "S_ENDPGM 0, implicit %0"
    body = "\n".join([marked.format("%0.sub0"), plain.format("%0.sub1"), end])
    assert reordered(body, [1, 0, 2]) == [marked.format("%0.sub1"), plain.format("%0.sub0"), end]


def test_killed_goes_from_reordered_blocks_only():
    lines = ["%0:sgpr_32 = S_MOV_B32 0", "%1:sgpr_32 = COPY %0", "%2:sgpr_32 = COPY killed %0"]
    rest = ["bb.1:", "S_ENDPGM 0, implicit killed %1"]
    expected = [lines[0], "%2:sgpr_32 = COPY %0", lines[1], *rest]
    assert reordered("\n".join(lines + rest), [0, 2, 1, 3]) == expected


def test_debug_values_and_bundle_members_travel_with_their_instruction():
    leading = ["DBG_VALUE $noreg, 0, 0"]
    first = ["%0:sgpr_32 = S_MOV_B32 0", "DBG_VALUE %0, 0, 0"]
    second = ["BUNDLE implicit-def %1 {", "%1:sgpr_32 = S_MOV_B32 1", "}", "DBG_VALUE %1, 0, 0"]
    assert reordered("\n".join(leading + first + second), [1, 0]) == leading + second + first


@pytest.mark.parametrize(
    ("info", "kept"),
    [
        ("", {}),
        ("machineFunctionInfo: {}\n", {}),
        ("machineFunctionInfo:\n", {}),
        ("machineFunctionInfo: { ldsSize: 4 }\n", {"ldsSize": 4}),
        ("machineFunctionInfo: {occupancy: 8,\n  ldsSize: 4}\n", {"ldsSize": 4}),
        ("machineFunctionInfo: # why\n  # ldsSize: 8\n      ldsSize: 4\n", {"ldsSize": 4}),
        ("machineFunctionInfo:\n 'occupancy' : '8' # why\n ldsSize: 4\n", {"ldsSize": 4}),
        ("machineFunctionInfo:\n  ldsSize: 4\n", {"ldsSize": 4}),
        ("machineFunctionInfo:\n  occupancy: 8\n  ldsSize: 4\n", {"ldsSize": 4}),
    ],
)
def test_fields_are_set_whatever_the_document_had(info, kept):
    text = with_fields(f"---\nname: f\n{info}body: |\n  bb.0:\n", {"occupancy": "3"})
    expected = {"name": "f", "machineFunctionInfo": kept | {"occupancy": 3}, "body": "bb.0:\n"}
    assert yaml.safe_load(text) == expected
    assert text.count("occupancy") == 1
