"""After Schott et al. (ICLR 2022). The argument is the share of each factor's values to hold back."""

from compogen.data.splits.kind import ByValues, SplitSpec, names


class Extrapolation(ByValues):
    kind, default, spells_default = "extrapolation", 0.25, False
    options = {"factors": names, "low": names, **SplitSpec.options}  # noqa: RUF012
    summary = "any factor is at one of its top values"
