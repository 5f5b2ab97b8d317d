"""Saves a QR code in OUTPUT_DIR."""

import argparse
import os
from pathlib import Path

import segno
from segno.helpers import make_wifi_data

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("text", nargs="*")
parser.add_argument("--wifi", metavar="NETWORK")
parser.add_argument("--password")
parser.add_argument("--name", default="qr-code.png", help="ends in .png or .svg")
parser.add_argument("--scale", type=int, default=10, choices=range(1, 101), metavar="PIXELS")
given = parser.parse_args()

text = " ".join(given.text)
if given.wifi:
    text = make_wifi_data(given.wifi, given.password, "WPA" if given.password else None)
file = Path(os.environ.get("OUTPUT_DIR", "/output"), Path(given.name).name)
if not text or file.suffix.lower() not in (".png", ".svg"):
    parser.error("give the text to encode, and a name that ends in .png or .svg")
try:
    code = segno.make_qr(text, error="m", encoding=None if text.isascii() else "utf-8")
except segno.DataOverflowError:
    parser.error("the text is too long for a QR code, which holds about 2,300 bytes")
code.save(str(file), scale=given.scale, light="white")
print(f"Saved {file.name}, which holds {len(text)} characters.")
