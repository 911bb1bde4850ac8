"""The manual's links."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def anchors_of(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere_and_every_page_has_one():
    dead, reached = [], {ROOT / "README.md"}
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = (page.parent / file).resolve() if file else page
            reached.add(target)
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                dead.append((page.name, file, anchor))
    assert dead == []
    assert [page for page in PAGES if page not in reached and page.parent != ROOT] == []
