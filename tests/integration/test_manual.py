"""The manual says what the code does, and its links lead somewhere."""

import re
import sys

from harness import ROOT, microcuda, run

PAGES = sorted((ROOT / "docs").glob("*.md"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_has_its_file_and_heading():
    broken = []
    for page in [ROOT / "README.md", ROOT / "third_party/README.md", *PAGES]:
        prose = re.sub(r"`[^`\n]*`", "", page.read_text())
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_the_readme_names_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in readme] == []


def test_every_option_is_described():
    manual = "".join(page.read_text() for page in PAGES)
    packs = [f"pack {name}" for name in ("build", "verify", "inspect", "keygen", "sign")]
    for command in ["run", "launch", "snapshot", "compare", *packs]:
        for names in re.findall(r"^  (-[-\w,]+)", microcuda(*command.split(), "--help").stdout, re.MULTILINE):
            assert any(re.search(rf"[ `\[]{name}\b", manual) for name in names.split(",")), f"{command} {names}"


def test_the_page_of_errors_is_current():
    run(sys.executable, ROOT / "scripts/error_page.py", "--check")
