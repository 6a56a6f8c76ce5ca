"""A text file's lines, within the size limits."""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

from repro.errors import ReproError
from repro.files.shape import GIB, MIB, Shape

MAX_LINE = 64 * MIB


def read_lines(path: Path, shape: Shape) -> Iterator[str]:
    """Line ends are kept, because inside a quoted cell they are data."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    total = 0
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            while line := file.readline(MAX_LINE):
                size = len(line)
                total += size
                if size == MAX_LINE:
                    raise shape.too_large(path, f"{MAX_LINE // MIB} MiB a line")
                if total > shape.max_bytes:
                    raise shape.too_large(path, f"{shape.max_bytes // GIB} GiB")
                yield line
    except UnicodeDecodeError as error:
        raise ReproError(
            f"{path} is not UTF-8 text. Save it again as UTF-8 ('CSV UTF-8' in a spreadsheet)."
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ReproError(f"{path} is cut off or is not gzip ({error}). Copy or pack it again.") from error
