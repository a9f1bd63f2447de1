"""What a person does to a page's first plot, and what a printer makes of the page. Places are shares of the width."""

import re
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


def _brightness(picture):
    """Of a binary PGM, from 0 to 255, by row and column."""
    _, size, _, pixels = picture.split(b"\n", 3)
    width, height = map(int, size.split())
    return np.frombuffer(pixels, np.uint8).reshape(height, width)


def printed(page, folder):
    """The text of the page on A4, which must be white, with its margins clear."""
    if not shutil.which("pdftoppm"):
        pytest.skip("needs Poppler's tools on PATH")
    page.pdf(path=(pdf := folder / "printed.pdf"), format="A4")
    sheet = _brightness(subprocess.check_output(["pdftoppm", "-gray", "-r", "50", "-l", "1", pdf]))
    assert np.median(sheet) == sheet[:, :20].min() == sheet[:, -20:].min() == 255
    assert sheet.min() < 100
    return " ".join(subprocess.check_output(["pdftotext", "-layout", pdf, "-"], text=True).split())


def check_printed_plot(folder):
    """The page was not shrunk to fit, and the plot under "Readings and forecast" has dark readings across it."""
    pdf = folder / "printed.pdf"
    words = subprocess.check_output(["pdftotext", "-bbox", "-l", "1", pdf, "-"], text=True)
    top, bottom = map(float, re.findall(r'yMin="(.*?)".*yMax="(.*?)">Readings<.*\n.*>and<', words)[0])  # in points
    assert bottom - top > 11
    sheet = _brightness(subprocess.check_output(["pdftoppm", "-gray", "-r", "144", "-l", "1", pdf]))
    assert (sheet[2 * int(bottom + 30) : 2 * int(bottom + 220)] < 70).any(axis=0).mean() > 0.45
    assert float(max(re.findall(r'xMax="(.*?)"', words), key=float)) < 560  # nothing lies beyond the margin
