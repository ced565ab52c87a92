"""The manuals' text, and the recipes in it."""
import re

from harness import PROJECT

PAGES = {
    page.name: page.read_text() for page in (PROJECT / "sbxrun.1", *PROJECT.glob("man/*.[57]"))
}


def recipe(name):
    block = re.search(
        rf'\.\\" recipe: {name}\n\.Bd .*?\n(.*?)^\.Ed', "".join(PAGES.values()), re.S | re.M
    )
    return block[1].replace("\\&", "").replace("\\e", "\\")
