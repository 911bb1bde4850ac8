import pytest
from markdown_it import MarkdownIt

from submit.support.names import demangle, markdown_text, printable, short_name


@pytest.mark.parametrize(
    ("symbol", "full", "short"),
    [
        (
            "_Z5sgemmILi4ELi8EEvPKfS1_Pfj",
            "void sgemm<4, 8>(float const*, float const*, float*, unsigned int)",
            "sgemm<4, 8>",
        ),
        ("_ZN7shadingL7falloffEff", "shading::falloff(float, float)", "shading::falloff"),
        ("_Z5applyPFvfE", "apply(void (*)(float))", "apply"),
        ("_Z4copyPU3AS1DF16_", "copy(_Float16 AS1*)", "copy"),
        ("_Z1fv.clone.1", "f() (.clone.1)", "f (.clone.1)"),
    ],
)
def test_mangled_names_are_read(symbol, full, short):
    assert (demangle(symbol), short_name(symbol)) == (full, short)


@pytest.mark.parametrize("symbol", ["f", "i", "_Z", "_Zoops(1)", "_Z1f\0v", "_Z\udc80", ""])
def test_other_names_stay_as_they_are(symbol):
    assert demangle(symbol) == short_name(symbol) == symbol


def test_control_characters_cannot_reach_a_terminal():
    assert printable("a\x1b[2J\n\u202eé") == r"a\x1b[2J\n\u202eé"


def test_markdown_shows_a_name_as_one_cell_of_plain_text():
    name = "<b>*a*|`b`[c](d) &amp; __e__ ~~f~~ \\"
    table = f"| name |\n|---|\n| {markdown_text(name)} |"
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(table)
    cell = [token for token in tokens if token.type == "inline"][-1]
    assert [(child.type, child.content) for child in cell.children] == [("text", name)]
