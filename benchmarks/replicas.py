"""Copies of the real MEDLINE files under new PMIDs. Every other byte of the XML is NLM's."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from isal import igzip

from benchmarks.common import data

BASELINE = "medline/pubmed20n0014.xml.gz"
UPDATE = "medline/pubmed21n1298.xml.gz"

_OWN_PMID = re.compile(rb'(<MedlineCitation[^>]*>\s*<PMID Version="\d+">)(\d+)')
_FIRST_PMID = 40_000_000
_PMIDS_PER_FILE = 30_000


class Original:
    def __init__(self, name: str) -> None:
        self._pieces = _OWN_PMID.split(igzip.decompress(data(name).read_bytes()))
        # A PMID with several versions keeps them.
        places: dict[bytes, int] = {}
        self._places = [places.setdefault(pmid, len(places)) for pmid in self._pieces[2::3]]
        self.documents = len(places)

    def write(self, folder: Path, number: int) -> Path:
        pieces = list(self._pieces)
        pieces[2::3] = [b"%d" % (first_pmid(number) + place) for place in self._places]
        folder.mkdir(exist_ok=True)
        path = folder / f"pubmed26n{number:04}.xml.gz"
        path.write_bytes(igzip.compress(b"".join(pieces), compresslevel=2))
        return path


def first_pmid(number: int) -> int:
    return _FIRST_PMID + number * _PMIDS_PER_FILE


def write_files(folder: Path, records: int, nights: int) -> tuple[list[Path], list[Path]]:
    """The two files in turn, until they hold so many records; and update files in a folder each."""
    baseline, update = Original(BASELINE), Original(UPDATE)
    count = 2 * -(-records // (baseline.documents + update.documents))
    with ThreadPoolExecutor(2) as pool:
        pairs = [
            pool.submit((update, baseline)[n % 2].write, folder / "corpus", n) for n in range(1, count + 1)
        ]
        later = [pool.submit(update.write, folder / f"night-{n}", count + n) for n in range(1, nights + 1)]
    return [each.result() for each in pairs], [each.result().parent for each in later]
