"""Every link in the manual leads somewhere, and the README leads to every page."""

import re
import subprocess

from support.projects import REPOSITORY

README = REPOSITORY / "README.md"
PAGES = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")]


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def links(page):
    """Yields the file and the anchor of each relative link."""
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """Returns the anchors that GitHub gives to a page's headings."""
    names = [
        re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in re.findall(r"(?m)^#+ (.*)", prose(page))
    ]
    return {f"{name}-{names[:place].count(name)}".removesuffix("-0") for place, name in enumerate(names)}


def test_every_link_and_anchor_resolves():
    found = [(page, target, anchor) for page in PAGES for target, anchor in links(page)]
    assert any(anchor for _, _, anchor in found)
    assert [
        f"{page.relative_to(REPOSITORY)} links to {target.name}#{anchor}"
        for page, target, anchor in found
        if not target.exists() or (anchor and anchor not in anchors(target))
    ] == []


def test_the_readme_leads_to_every_page():
    reached = [README]
    for page in reached:
        reached += {target for target, _ in links(page) if target in PAGES} - set(reached)
    assert sorted(set(REPOSITORY.glob("docs/**/*.md")) - set(reached)) == []


def test_every_page_that_the_source_names_exists():
    search = ["git", "grep", "--untracked", "-IhoE", r"\bdocs/[a-z/-]+\.md"]
    named = set(subprocess.check_output(search, cwd=REPOSITORY, text=True).split())
    assert named
    assert sorted(path for path in named if not (REPOSITORY / path).exists()) == []
