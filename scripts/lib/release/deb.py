"""Make a Debian package of one static binary: deb.py BINARY ARCHITECTURE VERSION PACKAGE"""

from __future__ import annotations

import hashlib
import io
import sys
import tarfile
import time
from pathlib import Path

HERE = Path(__file__).parent
UNIT = HERE.parents[2] / "src/ext/service/peacrab.service"
SCRIPTS = ("postinst", "prerm", "postrm")
# A path, its content and its mode.
Files = list[tuple[str, bytes, int]]

CONTROL = """\
Package: peacrab
Version: {version}
Architecture: {architecture}
Maintainer: peacrab <root@localhost>
Installed-Size: {kibibytes}
Depends: passwd, tzdata
Recommends: curl, poppler-utils, python3-feedparser, python3-icalendar
Suggests: polkitd
Section: utils
Priority: optional
Description: personal AI agent server
 Runs as the service and the user peacrab. Set it up with: sudo peacrab init
"""


def archive(files: Files) -> bytes:
    folders = sorted({str(folder) for path, _, _ in files for folder in Path(path).parents})
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:xz", format=tarfile.GNU_FORMAT) as tar:
        for path, content, mode in [(folder, b"", 0o755) for folder in folders] + files:
            entry = tarfile.TarInfo(f"./{path}".removesuffix("/."))
            entry.type = tarfile.DIRTYPE if path in folders else tarfile.REGTYPE
            entry.size, entry.mode, entry.mtime = len(content), mode, int(time.time())
            entry.uname = entry.gname = "root"
            tar.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def package(binary: Path, architecture: str, version: str) -> bytes:
    unit = UNIT.read_text().replace("/usr/local/bin/peacrab", "/usr/bin/peacrab")
    data: Files = [
        ("usr/bin/peacrab", binary.read_bytes(), 0o755),
        ("usr/lib/systemd/system/peacrab.service", unit.encode(), 0o644),
    ]
    kibibytes = sum(len(content) for _, content, _ in data) // 1024
    control = CONTROL.format(version=version, architecture=architecture, kibibytes=kibibytes)
    sums = "".join(f"{hashlib.md5(content).hexdigest()}  {path}\n" for path, content, _ in data)
    about: Files = [("control", control.encode(), 0o644), ("md5sums", sums.encode(), 0o644)]
    about += [(name, (HERE / f"{name}.sh").read_bytes(), 0o755) for name in SCRIPTS]
    members = {"debian-binary": b"2.0\n", "control.tar.xz": archive(about), "data.tar.xz": archive(data)}
    # The outer format is ar: a header of fixed columns, and each member padded to an even length.
    return b"!<arch>\n" + b"".join(
        f"{name:<16}{0:<12}{0:<6}{0:<6}{100644:<8}{len(content):<10}`\n".encode()
        + content
        + b"\n" * (len(content) % 2)
        for name, content in members.items()
    )


if __name__ == "__main__":
    Path(sys.argv[4]).write_bytes(package(Path(sys.argv[1]), sys.argv[2], sys.argv[3]))
