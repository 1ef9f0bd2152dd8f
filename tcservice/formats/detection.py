"""Tells a text file's format from its start."""

import re
from typing import Literal

from tcservice.errors import InputError
from tcservice.formats import sniffing, xml_stream
from tcservice.formats.archives import Member
from tcservice.formats.options import ReadOptions
from tcservice.formats.pubmed_xml import RECORD_TAGS

Format = Literal["xml", "json lines", "text"]


def detect(member: Member, options: ReadOptions) -> Format:
    name = member.stream.name
    if len(member.path) > 1 and not member.stream.head().strip():
        return "text"
    text = sniffing.text_start(member.stream, options.encoding)
    root = xml_stream.root_name(text, name)
    if root in RECORD_TAGS:
        return "xml"
    if (
        (root or "").endswith("RecordSet")
        or sniffing.MESH_ASCII.match(text)
        or sniffing.MESH_TREE.match(text)
    ):
        raise InputError(name, "is a MeSH file, not documents. Load it with 'tcadmin mesh load'.")
    if re.match(r'\s*\{\s*"', text):
        return "json lines"
    return "text"
