"""The options of the file readers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from os import PathLike

from juntas._utils import FilePath

NA_VALUES = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "?", ".")
_SCALAR_OPTIONS = ("split", "sheet", "encoding", "keep", "exposure", "kinship")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The parameters of `juntas.files.read_table`, which documents them."""

    targets: Sequence[str] = ()
    all_targets: bool = False
    columns: Sequence[str] = ()
    include: Sequence[str] = ()
    drop: Sequence[str] = ()
    split: str | None = None
    labels: Sequence[FilePath] = ()
    covariates: Sequence[FilePath] = ()
    adjust_for: Sequence[str] | None = None
    exposure: str | None = None  # becomes the first covariate, before those of `adjust_for`
    id_columns: Sequence[str] = ()
    requires_id_columns: bool = True  # False if `id_columns` comes from a stored model
    keep: FilePath | None = None
    kinship: FilePath | None = None
    regions: Sequence[str] = ()
    maf: float | None = None
    geno: float | None = None
    min_r2: float | None = None
    categorical: Sequence[str] = ()
    na_values: Collection[str] | None = None
    max_levels: int = 32
    header: bool = True
    sheet: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        """Convert a single name or path, or None, to a sequence where one is expected."""
        for option in fields(self):
            value = getattr(self, option.name)
            if isinstance(value, str | PathLike) and option.name not in _SCALAR_OPTIONS:
                object.__setattr__(self, option.name, [value])
            elif value is None and option.default == ():
                object.__setattr__(self, option.name, ())
        for name, limit in ("maf", 0.5), ("geno", 1), ("min_r2", 1):
            if (fraction := getattr(self, name)) is not None and not 0 <= fraction <= limit:
                raise ValueError(f"{name} is {fraction}; expected a fraction from 0 to {limit}")

    @property
    def joined_files(self) -> list[FilePath]:
        return list({str(path): path for path in (*self.labels, *self.covariates)}.values())

    @property
    def needs_ids(self) -> bool:
        return bool(self.labels or self.covariates or self.kinship) or self.keep is not None

    @property
    def value_columns(self) -> list[str]:
        """The names of the targets, included features and covariates, none of which is an id."""
        exposures = [self.exposure] if self.exposure else []
        return [*self.targets, *self.include, *(self.adjust_for or ()), *exposures]

    @property
    def missing_tokens(self) -> set[str]:
        return {"", *(NA_VALUES if self.na_values is None else self.na_values)}

    @property
    def infers_missing_tokens(self) -> bool:
        """Whether tokens such as - may be missing too. False if `na_values` omits a default."""
        return self.missing_tokens.issuperset(NA_VALUES)
