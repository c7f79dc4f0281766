"""A run with all its texts: what is uploaded, or saved to be uploaded by someone who has a token."""

import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from compression import zstd
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from harness.errors import GoldenError
from harness.gate.review.api_models import MAX_REQUEST, SAME_RELEASE, RunUpload, is_of_another_format
from harness.outcomes import MAX_FILE

_RUN = "run.json"
# zipfile raises RuntimeError for a password or an unknown feature, and ValueError for a bad name or offset.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError)


@dataclass(frozen=True)
class Bundle:
    run: RunUpload
    texts: Mapping[str, Callable[[], bytes]]  # By digest, what gives the text compressed.

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            with zipfile.ZipFile(temporary, "w") as archive:
                archive.writestr(_RUN, self.run.model_dump_json(), zipfile.ZIP_DEFLATED, 1)
                for digest, packed in self.texts.items():
                    archive.writestr(digest, packed())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def opened(path: Path, limit: int | None = None) -> Iterator[Bundle]:
    """The file may come from a stranger: nothing is extracted, and nothing is read past a limit."""

    def member(name: str) -> bytes:
        # Other methods are unpacked with no regard to how much was asked for.
        if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile("it is compressed by another method")
        with archive.open(name) as file:
            data = file.read(MAX_REQUEST + 1)
        if len(data) > MAX_REQUEST:
            raise GoldenError(f"{path} has a part over the limit of {MAX_REQUEST >> 20} MB. Run fewer cases.")
        return data

    try:
        with zipfile.ZipFile(path) as archive:
            if limit and sum(each.file_size for each in archive.infolist()) > limit:
                raise TooLarge(
                    f"{path} holds over the limit of {limit >> 20} MB. Change fewer cases at once."
                )
            run = RunUpload.model_validate_json(member(_RUN))
            yield Bundle(run, {name: partial(member, name) for name in archive.namelist() if name != _RUN})
    except _DAMAGE as error:
        if isinstance(error, ValidationError) and is_of_another_format(error.errors()):
            raise GoldenError(
                f"{path} was saved by another release. {SAME_RELEASE}, and save the run again."
            ) from None
        why = str(error).partition("\n")[0] or "it is cut short"
        raise GoldenError(
            f"{path} is no saved run ({why}). Save one with `check-golden --save-run`."
        ) from None


def unpacked(packed: bytes, limit: int = MAX_FILE) -> bytes:
    """What a frame says of its own size is not believed."""
    frame = zstd.ZstdDecompressor()
    try:
        data = frame.decompress(packed, limit + 1)
    except zstd.ZstdError as error:
        raise GoldenError(f"a text is no Zstandard frame ({error}). Upload it again.") from None
    if len(data) > limit:
        raise TooLarge(
            f"texts unpack to more than the limit of {limit >> 20} MB. Send fewer or smaller ones."
        )
    if not frame.eof or frame.unused_data:
        raise GoldenError("a text is not one whole Zstandard frame. Upload it again.")
    return data


class TooLarge(GoldenError):
    pass
