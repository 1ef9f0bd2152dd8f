"""tcadmin ingest"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tcservice.cli.options import CorpusOption, Detach, FormatOption
from tcservice.cli.output import Format, notice, print_result, print_rows
from tcservice.cli.reading import with_reading_flags
from tcservice.cli.session import connect
from tcservice.formats.options import ReadOptions

_FILE_COLUMNS = ("file", "status", "new", "revised", "unchanged", "deleted", "no_text")


class Split(StrEnum):
    TRAIN = "train"
    TEST = "test"


@with_reading_flags
def ingest(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files, archives or folders.")],
    corpus: CorpusOption,
    split: Annotated[Split | None, Option(help="Put every document in this split.")] = None,
    detach: Detach = False,
    format: FormatOption = Format.TABLE,
    *,
    reading: ReadOptions,
) -> None:
    """Add documents and their labels to a corpus. The format is found from the content.

    Example: `tcadmin ingest pubmed26n0001.xml.gz --corpus medline`
    """
    from tcservice.cli.follow import run_job
    from tcservice.services import ingest as service

    request, options = service.request(corpus), service.reading(reading, split and split.value)
    run_job(connect(), request, detach, format, report_files, lambda job: service.upload(job, paths, options))


def report_files(result: dict[str, Any], format: Format) -> None:
    for row in result["files"]:
        for text in row["notices"]:
            notice(f"{row['file']}: {text}")
    if format is not Format.TABLE:
        print_result(result, format, main="files")
    elif result["files"]:
        total = [result | {"file": "total"}] if len(result["files"]) > 1 else []
        print_rows([*result["files"], *total], format, _FILE_COLUMNS)
