"""tcadmin experiment report, tcadmin model report"""

import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from tcservice.cli.experiment_options import (
    ExperimentArgument,
    OneCorpus,
    Response,
    Test,
    TestOption,
    open_study,
)
from tcservice.cli.options import FormatOption
from tcservice.cli.output import Format, print_result

if TYPE_CHECKING:
    from tcservice.reports.page import Page


class Image(StrEnum):
    SVG = "svg"
    PNG = "png"


Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="By default, NAME.html here.")]
Plots = Annotated[
    Path | None, Option(metavar="FOLDER", help="Also write each plot to a file in this folder.")
]
PlotFormat = Annotated[Image, Option(help="Of the files in --plots.")]


def experiment_report(
    name: ExperimentArgument,
    output: Output = None,
    plots: Plots = None,
    plot_format: PlotFormat = Image.SVG,
    response: Response = None,
    test: TestOption = Test.CATEGORIES,
    corpus: OneCorpus = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Write one HTML file with the findings in plain words, the plots and the tables.

    Example: `tcadmin experiment report screening --plots figures --plot-format png`
    """
    study = open_study(name, response, corpus, test)
    from tcservice.reports.experiment import experiment_page

    _write(experiment_page(study), output, plots, plot_format, format)


def _write(page: "Page", output: Path | None, plots: Path | None, kind: Image, format: Format) -> None:
    # A name may hold slashes or start with a dot.
    output = output or Path(re.sub(r"[^\w@.-]+|^\.", "_", page.title) + ".html")
    html = page.html()
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(html, encoding="utf-8")
    saved = page.save_plots(plots, kind.value) if plots else []
    print_result({"report": str(output), "plots": [str(path) for path in saved]}, format)
