"""The times in a log, and the gaps between them."""

import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

_LONG, _SHORT = 1.5, 0.5  # usual intervals
_TIMES_OF_DAY = "%H:%M:%S", "%H:%M:%S.%f", "%H:%M:%S,%f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"
_DAY = 86_400


def readings(cells: pd.Series, time_format: str | None) -> list[np.ndarray]:
    """The seconds from each row to the next, in each of the formats that read the most cells."""
    if cells.dtype.kind == "m":
        return [np.diff(cells.dt.total_seconds().to_numpy(), append=np.nan)]
    first, found = next((str(x) for x in cells if str(x)), ""), []
    with warnings.catch_warnings(action="ignore"):
        dates = [guess_datetime_format(first, dayfirst=x) for x in (True, False)]
        usual = ["ISO8601"] if first[:4].isdigit() and first[4:5] == "-" else filter(None, dates)
        for each in [time_format] if time_format else dict.fromkeys([*usual, *_TIMES_OF_DAY]):
            times = pd.to_datetime(cells, errors="coerce", format=each, utc=True)
            intervals = np.diff((times - times.min()).dt.total_seconds().to_numpy(), append=np.nan)
            passes_midnight = (each in _TIMES_OF_DAY) & (intervals < -_DAY / 2)
            found.append(intervals + _DAY * passes_midnight)
    most = max(np.isfinite(x).sum() for x in found)
    return [x for x in found if np.isfinite(x).sum() == most]


def usual_interval(intervals: np.ndarray) -> float:
    """The median, or NaN if most are unknown."""
    known = intervals[np.isfinite(intervals)]
    return float(np.median(known)) if 2 * len(known) > len(intervals) else np.nan


def are_gaps(intervals: np.ndarray, usual: float) -> np.ndarray:
    """A far shorter step than the usual one is a gap too, since a model has one time step."""
    return ~((intervals > _SHORT * usual) & (intervals < _LONG * usual))
