#!/usr/bin/env python3
"""Checks that each relative link in the Markdown files leads to a file, and to a heading in it."""

import re
import subprocess
import sys
from pathlib import Path


def prose(page: Path) -> str:
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def is_broken(page: Path, link: str) -> bool:
    path, _, anchor = link.partition("#")
    destination = page.parent / path if path else page
    return not destination.exists() or bool(anchor and anchor not in anchors(destination))


def main() -> int:
    pages = map(Path, subprocess.check_output(["git", "ls-files", "*.md"], text=True).split())
    broken = [
        f"{page}: broken link {link}"
        for page in pages
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
        if is_broken(page, link)
    ]
    print("\n".join(broken) or "all links lead somewhere")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
