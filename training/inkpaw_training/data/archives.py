"""Unpacking a zip or tar of images. Only plain files are written, and only inside the folder."""

import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from compression import zstd
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

from inkpaw.errors import InkpawError
from inkpaw.limits import MIB

_UTF8_NAMES = 0x800  # a zip member's flag
_TAR_END = bytes(tarfile.BLOCKSIZE)


class NotAnArchive(InkpawError):
    pass


def is_archive(path: Path) -> bool:
    return tarfile.is_tarfile(path) or zipfile.is_zipfile(path)


def temporary(stack: ExitStack) -> Path:
    """A folder that lasts as long as `stack`."""
    return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="inkpaw-")))


def unpacked(archive: Path, stack: ExitStack) -> Path:
    folder = temporary(stack)
    unpack(archive, folder)
    return folder


def unpack(archive: Path, folder: Path) -> None:
    try:
        if tarfile.is_tarfile(archive):
            _untar(archive, folder)
        elif zipfile.is_zipfile(archive):
            _unzip(archive, folder)
        else:
            raise NotAnArchive(f"{archive} is not a whole zip or tar file.")
    except (
        OSError,
        EOFError,
        ValueError,
        RuntimeError,
        tarfile.TarError,
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
        zstd.ZstdError,
    ) as error:
        message = (
            f"{archive} cannot be unpacked into {folder.parent}: {error}. Unpack it and name the folder."
        )
        raise InkpawError(message) from error


def _untar(archive: Path, folder: Path) -> None:
    """Not `extractall`, which makes links. A link becomes a copy of its file."""
    with tarfile.open(archive) as tar:
        _check_room(archive, folder, sum(member.size for member in tar))
        _check_whole(tar)
        for member in tar:
            parts = PurePosixPath(member.name.lstrip("/")).parts
            if ".." in parts:
                raise ValueError(f"{member.name} leads outside it")
            path = folder.joinpath(*parts)
            try:
                content = tar.extractfile(member)  # for a link, that of the member which it points to
            except KeyError:
                raise ValueError(f"the link {member.name} leads outside it") from None
            if member.isdir():
                path.mkdir(parents=True, exist_ok=True)
            elif content:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as file:
                    shutil.copyfileobj(content, file)
            elif member.issym():
                raise ValueError(f"{member.name} is a link to a folder")


def _check_whole(tar: tarfile.TarFile) -> None:
    """tarfile takes a damaged or missing header for the end, and stops short of the compressor's checksum."""
    tar.getmembers()
    assert tar.fileobj is not None
    tar.fileobj.seek(tar.offset)
    if tar.fileobj.read(tarfile.BLOCKSIZE) != _TAR_END:
        raise ValueError("it is damaged or cut short")
    while tar.fileobj.read(MIB):
        pass


def _unzip(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as zipped:
        _check_room(archive, folder, sum(member.file_size for member in zipped.infolist()))
        for member in zipped.infolist():
            member.filename = _name(member)
            zipped.extract(member, folder)  # drops ".." and leading "/", and makes no links


def _name(member: zipfile.ZipInfo) -> str:
    """An unflagged name is CP437 by the standard, which Windows follows. macOS and Linux write UTF-8."""
    if member.flag_bits & _UTF8_NAMES:
        return member.filename
    try:
        return member.filename.encode("cp437").decode()
    except UnicodeError:
        return member.filename


def _check_room(archive: Path, folder: Path, size: int) -> None:
    if size > shutil.disk_usage(folder).free / 2:
        raise InkpawError(f"{archive} unpacks to {size >> 20} MiB, too much for {folder.parent}. Set TMPDIR.")
