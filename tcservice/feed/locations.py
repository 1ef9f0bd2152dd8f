"""Where a feed is: a folder, or the URL of a directory."""

from pathlib import Path
from urllib.parse import urlsplit

from tcservice.errors import InputError, UsageError

NLM_BASELINE = "https://ftp.ncbi.nlm.nih.gov/pubmed/baseline/"
NLM_UPDATES = "https://ftp.ncbi.nlm.nih.gov/pubmed/updatefiles/"
NLM_MESH = "https://nlmpubs.nlm.nih.gov/projects/mesh/MESH_FILES/xmlmesh/"


def is_url(source: str) -> bool:
    return "://" in source


def checked_source(source: str) -> str:
    """A folder as an absolute path, or a directory's URL with its closing slash."""
    if is_url(source):
        return checked_url(source).rstrip("/") + "/"
    if not Path(source).is_dir():
        raise InputError(source, "is not a folder. A feed is a folder of PubMed XML files, or its URL.")
    return str(Path(source).resolve())


def checked_url(url: str) -> str:
    """URLs are stored with jobs and shown in messages, so they may hold no secret."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise UsageError("A feed's URL must look like https://host/directory/. FTP is not supported.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise UsageError(
            "A feed's URL may not hold a user name, password or query, as it is stored and shown. Put a login "
            "in the workers' ~/.netrc."
        )
    return url
