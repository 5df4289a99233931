"""Type aliases, argument validation and output formatting, for every layer."""

import os
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # `juntas --help` must not import NumPy
    from numpy.typing import NDArray

FilePath = str | os.PathLike[str]
type Array = NDArray[Any]
Columns = Hashable | Iterable[Hashable]
