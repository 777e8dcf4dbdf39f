"""Where one run's files are: on disk, or in memory, as an archive's are and those of a score that is not kept."""

from pathlib import Path

from compogen.formats.atomic import write_bytes


class Files:
    """A run's folder on disk. A name is relative to it, with `/` between its parts."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self, name: str) -> bytes | None:
        """The file's content, or None where there is no such file."""
        try:
            return (self.path / name).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, name: str, content: bytes, *, durable: bool = True) -> None:
        """Replace the file, whole or not at all."""
        write_bytes(self.path / name, content, durable=durable)

    def names(self, folder: str = "") -> list[str]:
        """What lies directly in this folder."""
        return sorted(path.name for path in (self.path / folder).glob("*"))


class MemoryFiles(Files):
    """`path` only names the run in messages."""

    def __init__(self, path: Path, contents: dict[str, bytes] | None = None) -> None:
        super().__init__(path)
        self.contents = contents or {}

    def read(self, name: str) -> bytes | None:
        return self.contents.get(name)

    def write(self, name: str, content: bytes, *, durable: bool = True) -> None:
        self.contents[name] = content

    def names(self, folder: str = "") -> list[str]:
        start = f"{folder}/" if folder else ""
        below = (name.removeprefix(start) for name in self.contents if name.startswith(start))
        return sorted({name.partition("/")[0] for name in below})
