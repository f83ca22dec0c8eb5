#!/usr/bin/env python3
"""Bring the tables of docs/errors.md into line with the messages in the sources.

A comment above each table names its sources; a file belongs to the first table that matches it. A message keeps the
cure that the page gives it. A new one of the form "cause; cure" brings its own, and any other gets the `otherwise` of
the comment.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/errors.md"
LAYERS = ["cli", "codegen", "libcuda", "libcudart", "pack", "pack-builder", "ptx-frontend", "support"]

# The calls that take a line that a user sees, and those that take the end of one.
REPORTS = re.compile("fail|failAt|explain|explainOnce|raiseFault|reportError|Error|log")
ENDINGS = re.compile("refuse|complain|abandonKernel|Stub|notSupported|narrowPointers")
# A message that reaches one of them through a variable is known by this form.
CAUSE_AND_CURE = re.compile(r"(?![A-Z][a-z])[^;=]*=?[^;=]*[a-z] [a-z][^;]*; [a-z`]\S* [^=]*")
TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|(?<!\w)'(?:\\.|[^'\\])+'|R"\(.*?\)"|"""
    r"""(?P<text>(?:"(?:\\.|[^"\\\n])*"\s*)+)|"""
    r"""(?P<quiet>log\(LogLevel::(?:Info|Trace)|fmt::print\(|printRow\()|(?P<call>\w*)[({]|(?P<close>[)}])""",
    re.DOTALL,
)
TABLE = re.compile(r"(<!-- sources: (.*)\n +otherwise: (.*) -->\n\n)((?:\|.*\n)*)")


def readable(literals: str) -> str:
    text = "".join(re.findall(r'"((?:\\.|[^"\\])*)"', literals)).replace('\\"', '"')
    text = re.sub(r"\{\{|\}\}|\{[^}]*\}", lambda field: {"{{": "{", "}}": "}"}.get(field[0], "…"), text)
    return re.sub("^ ", "… ", re.sub("…+", "…", text))


def messages(source: str) -> Iterator[str]:
    calls = [""]  # those that are open; a name is erased once its message has been seen
    for token in TOKEN.finditer(source):
        if token["text"]:
            text, depth = readable(token["text"]), -2 if calls[-1] == "format" else -1
            if ENDINGS.fullmatch(calls[depth]):
                yield f"… {text}" if text[:1].islower() else text
            elif REPORTS.fullmatch(calls[depth]) or (CAUSE_AND_CURE.fullmatch(text) and "quiet" not in calls):
                yield text
            calls[depth] = ""
        elif token["close"]:
            calls = calls[:-1] or [""]
        elif token["quiet"] or token["call"] is not None:
            calls.append("quiet" if token["quiet"] else token["call"])


def has_words(text: str) -> bool:
    return not text.startswith(",") and re.search(r"[A-Za-z]{2}\S* +\S*[A-Za-z]|[A-Za-z]{4}", text) is not None


def escaped(text: str) -> str:
    """Leaves code spans as they are, and keeps the rest from being read as markup."""
    return re.sub(r"`[^`]*`|([<*|])", lambda found: "\\" + found[1] if found[1] else found[0], text)


def table(files: list[Path], otherwise: str, previous: str) -> str:
    rows = re.findall(r"^\| (.*) \| (.*) \|$", previous, re.MULTILINE)
    known = {cause: cure for causes, cure in rows for cause in causes.split("<br>")}
    causes_by_cure: dict[str, dict[str, None]] = {}
    for file in files:
        for message in filter(has_words, map(escaped, messages(file.read_text()))):
            cause, _, cure = message.partition("; ")
            if message in known or not (cure and has_words(cause)):
                cause, cure = message, known.get(message, otherwise)
            causes_by_cure.setdefault(cure, {})[cause] = None
    lines = [f"| {'<br>'.join(causes)} | {cure} |\n" for cure, causes in causes_by_cure.items()]
    return "| Message | Cure |\n|---|---|\n" + "".join(lines)


def updated(page: str) -> str:
    unclaimed = {file for layer in LAYERS for kind in ("*.cpp", "*.h") for file in (ROOT / layer).rglob(kind)}

    def rewrite(section: re.Match[str]) -> str:
        patterns = section[2].split()
        files = [file for file in unclaimed if any(fnmatch(str(file.relative_to(ROOT)), each) for each in patterns)]
        unclaimed.difference_update(files)
        return section[1] + table(sorted(files), section[3], section[4])

    page = TABLE.sub(rewrite, page)
    if unclaimed:
        sys.exit(f"no table of {PAGE.name} has {min(unclaimed).relative_to(ROOT)} among its sources")
    return page


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only say whether the page is current")
    checking = parser.parse_args().check
    page = PAGE.read_text()
    if not checking:
        PAGE.write_text(updated(page))
    elif updated(page) != page:
        sys.exit(f"{PAGE.name} is out of date; run scripts/error_page.py, and read the cures that it adds")


if __name__ == "__main__":
    main()
