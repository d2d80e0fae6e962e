# /// script
# requires-python = ">=3.11"
# dependencies = ["pyte==0.8.2", "rich==15.0.0"]
# ///
"""Draws docs/run.svg, the README's picture: step 3 of the tutorial, run in a sandbox of its own.

With `settle` on the PATH: pipx run tests/tools/draw_run.py
"""

import io
import os
import re
import subprocess
import tempfile
from itertools import groupby
from pathlib import Path

import pyte
from rich.console import CONSOLE_SVG_FORMAT, Console
from rich.style import Style
from rich.text import Text

ROOT = Path(__file__).resolve().parents[2]
COLUMNS, ROWS = 128, 60
# `script` lends the command a terminal.
SESSION = f"""
trap 'settle sandbox down >&2' EXIT
{{
  settle sandbox up --owner $$
  eval "$(settle sandbox env)"
  ./create-function.sh
  settle apply --yes 3-function.yaml
}} >&2
unset CI NO_COLOR
show() {{
  printf '$ %s\\r\\n' "$1"
  TERM=xterm script --quiet --return --command "stty cols {COLUMNS} rows {ROWS}; $1" /dev/null
}}
show './under-load.sh settle apply --yes 4-replace.yaml'
show 'settle status orders --timeline'
"""
# Rich's own template loads a font from the web.
TEMPLATE = re.sub(r"@font-face \{\{.*?\}\}\s*", "", CONSOLE_SVG_FORMAT, flags=re.DOTALL).replace(
    "Fira Code, monospace", "Menlo, Consolas, DejaVu Sans Mono, monospace"
)


def final_screen(printed: bytes) -> Text:
    """What a terminal shows in the end, after the live lines have been drawn over each other."""
    screen = pyte.Screen(COLUMNS, ROWS)
    pyte.ByteStream(screen).feed(printed)
    text = Text()
    for row, line in enumerate(screen.display):
        cells = (screen.buffer[row][column] for column in range(len(line.rstrip())))
        for (colour, bold), alike in groupby(cells, lambda cell: (cell.fg, cell.bold)):
            style = Style(color=colour.replace("brown", "yellow"), bold=bold)
            text.append("".join(cell.data for cell in alike), style)
        text.append("\n")
    text.rstrip()
    return text


def main() -> None:
    with tempfile.TemporaryDirectory() as sandbox:
        printed = subprocess.check_output(
            ["bash", "-e", "-c", SESSION],
            cwd=ROOT / "examples/tutorial",
            env={**os.environ, "SETTLE_SANDBOX_DIR": sandbox},
            stdin=subprocess.DEVNULL,
        )
    console = Console(record=True, file=io.StringIO(), width=COLUMNS)
    console.print(final_screen(printed))
    picture = console.export_svg(title="", code_format=TEMPLATE, unique_id="run")
    (ROOT / "docs/run.svg").write_text(re.sub(r" +\n", "\n", picture))


if __name__ == "__main__":
    main()
