"""Reading XML within limits."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from lmkjax.data.records import parse_numbers
from lmkjax.errors import LmkjaxError
from lmkjax.storage import MAX_DEPTH, check_size


def read_xml(path: Path, root: str) -> Element:
    """Returns a file's root element, with all names of tags and attributes in lower case."""
    check_size(path)
    depth = 0
    try:
        with path.open("rb") as file:
            for event, element in iterparse(file, ("start", "end")):
                depth += 1 if event == "start" else -1
                if depth > MAX_DEPTH:
                    raise LmkjaxError(f"{path}: nested deeper than the limit of {MAX_DEPTH} levels")
                if event == "end":
                    element.tag = element.tag.lower()
                    element.attrib = {key.lower(): value for key, value in element.items()}
    except DefusedXmlException:
        raise LmkjaxError(f"{path}: declares entities, of which the limit is none") from None
    except (ParseError, LookupError, ValueError) as error:
        raise LmkjaxError(f"{path}: not valid XML in the encoding it names: {error}") from None
    if element.tag != root:
        raise LmkjaxError(
            f"{path}: starts with <{element.tag:.40}>, not dlib's <dataset> or CVAT's <annotations>"
        )
    return element


def attribute(element: Element, key: str, origin: object) -> str:
    """Returns an attribute that must be there."""
    if not (value := element.get(key)):
        raise LmkjaxError(f"{origin}: a <{element.tag}> has no `{key}`")
    return value


def numbers(element: Element, keys: str, origin: str) -> list[float]:
    """Returns the attributes that `keys` lists, as numbers."""
    return parse_numbers([attribute(element, key, origin) for key in keys.split()], origin)
