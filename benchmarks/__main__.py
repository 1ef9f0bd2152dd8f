"""Runs the named benchmarks, or all. A benchmark is a module of this package that defines `main()`."""

import argparse
import ast
import os
import platform
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.common import Unavailable
from tcservice.errors import suggestion

# Peers and our own code are compared on one thread each.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def _find_benchmarks() -> dict[str, str]:
    """Names with their first lines, read without importing anything heavy."""
    found = {}
    for path in sorted(Path(__file__).parent.glob("[!_]*.py")):
        module = ast.parse(path.read_bytes())
        if any(isinstance(node, ast.FunctionDef) and node.name == "main" for node in module.body):
            found[path.stem] = (ast.get_docstring(module) or "").partition("\n")[0]
    return found


def _hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    processor = next(models, platform.machine())
    return f"{processor}, {os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}"


def _run_here(name: str) -> None:
    print(f"\n## {name}\n\nMeasured on {_hardware()}.", flush=True)
    os.environ.update(_ONE_THREAD)
    try:
        import_module(f"benchmarks.{name}").main()
    except Unavailable as reason:
        print(f"\nSkipped: {reason}")


def _run_apart(name: str) -> bool:
    # A process each, so that one benchmark's memory and caches do not count for the next.
    return subprocess.run([sys.executable, "-m", "benchmarks", name], check=False).returncode == 0


def main() -> None:
    benchmarks = _find_benchmarks()
    parser = argparse.ArgumentParser(
        prog="./run bench",
        epilog="benchmarks:\n" + "\n".join(f"  {name:14} {line}" for name, line in benchmarks.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all")
    names = parser.parse_args().names or list(benchmarks)
    for name in names:
        if name not in benchmarks:
            parser.error(f"There is no benchmark '{name}'.{suggestion(name, benchmarks)} See --help.")
    if len(names) == 1:
        _run_here(names[0])
    elif failed := [name for name in names if not _run_apart(name)]:
        sys.exit(f"These benchmarks failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
