"""Reads a file of PubMed XML."""

from collections.abc import Iterator

from tcservice.errors import InputError
from tcservice.formats import citations, fields, xml_stream
from tcservice.formats.streams import Stream
from tcservice.records import Item

_ARTICLES = ("PubmedArticle", "PubmedBookArticle", *citations.DELETIONS)
_CITATIONS = ("MedlineCitation", "BookDocument", *citations.DELETIONS)
# The elements that are records, by the file's root element.
RECORD_TAGS = {
    **dict.fromkeys(("PubmedArticleSet", "PubmedBookArticleSet", *_ARTICLES), _ARTICLES),
    **dict.fromkeys(("MedlineCitationSet", "BookDocumentSet", *_CITATIONS), _CITATIONS),
}


def read_pubmed_xml(stream: Stream, root: str) -> Iterator[Item]:
    yield from read_with_lxml(stream, root)


def read_with_lxml(stream: Stream, root: str, lines_before: int = 0) -> Iterator[Item]:
    for element in xml_stream.records(stream, RECORD_TAGS[root], lines_before):
        try:
            yield from citations.read_citation(element)
        except fields.FieldError as error:
            line = lines_before + element.sourceline  # type: ignore[operator]
            raise InputError(
                stream.name, f"{error}. Correct or remove the record.", f"line {line}"
            ) from error
