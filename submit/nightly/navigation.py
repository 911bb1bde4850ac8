"""The links between nights. None goes dead as nights come and are pruned."""

import re
import shutil
from typing import Final

from submit.nightly.history import NIGHT_NAME, History, Night
from submit.output.html.templates import render_template
from submit.support.files import write_under

_PAGES: Final = ("report.html", "compare.html")
_NAVIGATION: Final = re.compile(r"(?<=<body>\n)(?:<nav>.*\n)?")
_LINK: Final = re.compile(rf"\.\./({NIGHT_NAME})/report\.html#")


def link_nights(history: History) -> None:
    """Gives each page its present neighbours, and leaves a note where a pruned night is linked."""
    nights = history.index.nights
    names: list[str | None] = [None, *(each.name for each in nights), None]
    for night, before, after in zip(nights, names, names[2:], strict=False):
        if night.links is None or night.neighbours != (before, after):
            _link(history, night, before, after)
    history.save()
    linked = {name for night in nights for name in night.links or ()}
    for name in linked.difference(names):
        note = render_template(
            "pruned.html.j2", night=name, navigation={"All nights": "../index.html"}
        )
        write_under(history.folder / name, _PAGES[0], note.encode())
    for page in history.folder.glob(f"*/{_PAGES[0]}"):
        folder = page.parent
        is_note = re.fullmatch(NIGHT_NAME, folder.name) and list(folder.iterdir()) == [page]
        if is_note and folder.name not in linked.union(names):
            shutil.rmtree(folder, ignore_errors=True)


def _link(history: History, night: Night, before: str | None, after: str | None) -> None:
    folder, links = history.folder / night.name, set()
    pages = [each for each in _PAGES if (folder / each).exists()]
    for page in pages:
        navigation = {"All nights": "../index.html"}
        for words, name in ((f"← {before}", before), (f"{after} →", after)):
            if name:
                same = page if (history.folder / name / page).exists() else _PAGES[0]
                navigation[words] = f"../{name}/{same}"
        others = zip(("All functions", "Comparison"), _PAGES, strict=True)
        navigation |= {words: each for words, each in others if each != page and each in pages}
        text = (folder / page).read_text(encoding="utf-8", errors="replace")
        line = render_template("navigation.html.j2", navigation=navigation)
        write_under(folder, page, _NAVIGATION.sub(line, text, 1).encode())
        links.update(_LINK.findall(text))
    night.neighbours, night.links = (before, after), sorted(links)
