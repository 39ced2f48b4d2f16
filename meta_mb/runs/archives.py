"""Reading named arrays from a `.npz` archive, which may not unpack to more than it can hold."""

import math
import zipfile
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from meta_mb.core import UserError
from meta_mb.core.memory import gigabytes, machine_memory

_FREE_BYTES, _MOST_EXPANSION = 200_000_000, 100


class Archive(zipfile.ZipFile):
    """Damage raises whatever `zipfile` and NumPy raise."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._path = path
        unpacked = sum(member.file_size for member in self.infolist())
        if unpacked > max(_FREE_BYTES, _MOST_EXPANSION * path.stat().st_size):
            self.close()
            raise UserError(
                f"{path} would unpack to {gigabytes(unpacked)}, over {_MOST_EXPANSION} times its "
                "size; if it is sound, save it without compression"
            )

    def arrays(self, names: list[str]) -> dict[str, np.ndarray]:
        """The arrays that are stored as `NAME.npy`."""
        members = {name: self.getinfo(f"{name}.npy") for name in names}
        if (size := sum(member.file_size for member in members.values())) > machine_memory():
            raise UserError(
                f"{self._path} holds {gigabytes(size)}, more than this machine's memory"
            )
        return {name: self._array(member) for name, member in members.items()}

    def _array(self, member: zipfile.ZipInfo) -> np.ndarray:
        with self.open(member) as file:
            is_first = npy.read_magic(file) == (1, 0)
            read = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
            shape, _, kind = read(file)
            if math.prod(shape) * kind.itemsize > member.file_size:
                raise ValueError(f"{member.filename} is shorter than its shape")
        with self.open(member) as file:
            return npy.read_array(file, allow_pickle=False)
