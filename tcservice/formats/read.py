"""Reads any supported file as a stream of records."""

import re
from collections.abc import Iterator
from contextlib import closing
from typing import BinaryIO

from tcservice.errors import InputError
from tcservice.formats import xml_stream
from tcservice.formats.archives import Member, members
from tcservice.formats.decoding import Lines, preview
from tcservice.formats.detection import Format, detect
from tcservice.formats.folders import TextFiles
from tcservice.formats.json_lines import read_json_lines
from tcservice.formats.options import NO_OPTIONS, ReadOptions
from tcservice.formats.pubmed_xml import read_pubmed_xml
from tcservice.formats.streams import Stream
from tcservice.records import Item


def read_items(stream: BinaryIO, name: str, options: ReadOptions = NO_OPTIONS) -> Iterator[Item]:
    """InputError may come after many items: commit nothing until the end."""
    count = 0
    with closing(TextFiles(name, options.encoding)) as texts:
        for member in members(Stream(stream.read, name)):
            count += 1
            if member.link:
                texts.link(member.path, member.link)
            elif (found := detect(member, options)) == "text":
                texts.add(member.path or (re.split(r"[/\\]", name)[-1],), member.stream)
            else:
                yield from _read(member, found, options)
        yield from texts.items()
    if not count:
        raise InputError(name, "is an archive with no files in it, other than hidden ones.")


def _read(member: Member, found: Format, options: ReadOptions) -> Iterator[Item]:
    stream = member.stream
    if found == "xml":
        return read_pubmed_xml(stream, xml_stream.root_name(preview(stream.head()), stream.name) or "")
    return read_json_lines(Lines(stream, options.encoding))
