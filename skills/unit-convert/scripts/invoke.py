"""Converts the one measurement in a request. What it cannot read for sure, it refuses."""

import json
import re
import sys
from fractions import Fraction

# The names of each unit, and its size in the first of its kind. Plurals in -s need no entry.
KINDS = {
    "length": {
        "m,meter,metre": 1,
        "km,kilometer,kilometre": 1000,
        "cm,centimeter,centimetre": 0.01,
        "mm,millimeter,millimetre": 0.001,
        "mi,mile": 1609.344,
        "nautical mile": 1852,
        "yd,yard": 0.9144,
        "ft,foot,feet": 0.3048,
        "in,inch,inches": 0.0254,
    },
    "weight": {
        "kg,kilogram,kilo": 1,
        "g,gram": 0.001,
        "mg,milligram": 1e-6,
        "tonne,metric ton": 1000,
        "lb,pound": 0.45359237,
        "oz,ounce": 0.028349523125,
        "stone": 6.35029318,
    },
    "volume": {
        "l,liter,litre": 1,
        "ml,milliliter,millilitre": 0.001,
        "US gal,gallon,gal": 3.785411784,
        "imperial gallon,uk gallon": 4.54609,
        "US qt,quart": 0.946352946,
        "US pt,pint": 0.473176473,
        "US cup,cup": 0.2365882365,
        "US fl oz,fl oz,fluid ounce": 0.0295735295625,
        "tbsp,tablespoon": 0.01478676478125,
        "tsp,teaspoon": 0.00492892159375,
    },
    "area": {
        "m²,m2,square meter,square metre": 1,
        "km²,km2,square km,square kilometer,square kilometre": 1e6,
        "sq ft,square foot,square feet": 0.09290304,
        "sq mi,square mile": 2589988.110336,
        "ha,hectare": 1e4,
        "acre": 4046.8564224,
    },
    "speed": {
        "m/s,meters per second": 1,
        "km/h,kph,kmh,km per hour,kilometers per hour": 1 / 3.6,
        "mph,miles per hour": 0.44704,
        "kn,knot": 1852 / 3600,
    },
    "time": {
        "s,second,sec": 1,
        "ms,millisecond": 0.001,
        "min,minute": 60,
        "h,hour,hr": 3600,
        "day": 86400,
        "week": 604800,
    },
    "data": {
        "byte": 1,
        "kB,kilobyte": 1e3,
        "MB,megabyte": 1e6,
        "GB,gigabyte": 1e9,
        "TB,terabyte": 1e12,
        "KiB": 2**10,
        "MiB": 2**20,
        "GiB": 2**30,
        "TiB": 2**40,
        "Mbit,megabit": 1e6 / 8,
        "Gbit,gigabit": 1e9 / 8,
    },
    "temperature": {"K,kelvin": 1, "°C,c,celsius": 1, "°F,f,fahrenheit": 5 / 9},
}
ZERO = {"°C": 273.15, "°F": 459.67}  # how far each scale starts above absolute zero
UNITS = {
    name.lower(): (kind, names.split(",")[0], size)
    for kind, units in KINDS.items()
    for names, size in units.items()
    for name in names.split(",")
}
UNIT = "|".join(map(re.escape, sorted(UNITS, key=len, reverse=True)))
NUMBER = r"(?<![\w.,/])-?(?:\d+/[1-9]\d*|(?:\d{1,3}(?:,\d{3})+|\d*)\.?\d+|\d{1,3}(?:,\d{3})+)"


def convert(request):
    request = re.sub(r"(?<![A-Za-z])([MG])b\b", r"\1bit", request)  # Mb is not MB
    text = " ".join(request.lower().replace("−", "-").split())
    text = re.sub(r"\b(?:an?|one) (?=(?:" + UNIT + r")s?\b)", "1 ", re.sub(r"degrees? ", "", text))
    given = re.search(rf"({NUMBER}) ?({UNIT})s?(?![\w/])", text)
    rest = text.replace(given[0], "|", 1) if given else ""
    wanted = re.search(rf"\b(?:to|in|into|as|many) ({UNIT})s?(?![\w/])", rest)
    if not wanted or re.search(r"\d|\b(per|cubic|square)\b", rest.replace(wanted[0], "")):
        sys.exit('Give one number with its unit, and the unit wanted, as in "5.5 lb to kg".')
    (kind, old, old_size), (other, new, new_size) = UNITS[given[2]], UNITS[wanted[1]]
    if kind != other:
        sys.exit(f"{old} measures {kind}, and {new} measures {other}.")
    amount = float(Fraction(given[1].replace(",", "")))
    result = (amount + ZERO.get(old, 0)) * old_size / new_size - ZERO.get(new, 0)
    result = round(result, 9) + 0 if kind == "temperature" else result
    return f"{amount:,.12g} {old} = {result:,.{6 if abs(result) < 1e5 else 12}g} {new}"


print(json.dumps({"result": convert(json.load(sys.stdin)["query"])}))
