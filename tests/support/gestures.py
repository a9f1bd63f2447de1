"""What a person does to a page's first plot, and what a printer makes of the page. Places are shares of the width."""

import shutil
import subprocess

import numpy as np
import pytest


def _point(page, share):
    plot = page.locator(".u-over").first
    plot.scroll_into_view_if_needed()
    area = plot.bounding_box()
    return {"x": area["x"] + share * area["width"], "y": area["y"] + area["height"] / 2}


def drag(page, start, end):
    page.mouse.move(**_point(page, start))
    page.mouse.down()
    page.mouse.move(**_point(page, end), steps=3)
    page.mouse.up()


def touch(page, *fingers):
    """Each finger goes from one place to another."""
    session, paths = page.context.new_cdp_session(page), np.linspace(*np.transpose(fingers), 5)
    steps = [[_point(page, share) | {"id": finger} for finger, share in enumerate(step)] for step in paths.tolist()]
    for kind, points in zip(["Start", *["Move"] * 4, "End"], [*steps, []], strict=True):
        session.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})


def fits_its_width(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def printed(page, folder):
    """The text of the page on A4, and the first sheet's brightness from 0 to 255, by row and column."""
    if not shutil.which("pdftoppm"):
        pytest.skip("needs Poppler's pdftoppm and pdftotext")
    page.pdf(path=(pdf := folder / "printed.pdf"), format="A4")
    text = subprocess.check_output(["pdftotext", "-layout", pdf, "-"], text=True)
    _, size, _, pixels = subprocess.check_output(["pdftoppm", "-gray", "-r", "96", "-l", "1", pdf]).split(b"\n", 3)
    width, height = map(int, size.split())
    return " ".join(text.split()), np.frombuffer(pixels, np.uint8).reshape(height, width)
