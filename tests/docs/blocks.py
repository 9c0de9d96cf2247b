import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def python_blocks(page):
    """The fenced Python examples of a page, in order."""
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.M | re.S)
    assert blocks, f"{page} has no Python examples"
    return blocks
