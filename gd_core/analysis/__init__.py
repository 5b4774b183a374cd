"""Studies that take further fits: sweeps, basins, surface slices, validation and model selection."""

lazy from gd_core.analysis.basins import Basins, map_basins
lazy from gd_core.analysis.level_sets import find_closed_contour
lazy from gd_core.analysis.momentum_map import MomentumMap, map_momentum
lazy from gd_core.analysis.overfitting import ValidationCurve
lazy from gd_core.analysis.parameter_sweep import (
    RateGrid,
    build_rate_grid,
    find_minimum_indices,
    iter_fits_by_rate,
)
lazy from gd_core.analysis.race import run_race
lazy from gd_core.analysis.shapes import MAX_ROW_COUNT, SHAPES
lazy from gd_core.analysis.start_grid import compute_grid_paths
lazy from gd_core.analysis.step_derivation import RowTerms, StepDerivation, derive_step
lazy from gd_core.analysis.studies import RateSweep, fit_with_automatic_settings, get_reference_start
lazy from gd_core.analysis.surface import SURFACE_ROW_COUNT, Plane, TiltedPlane, build_plane, plane_for
lazy from gd_core.analysis.work import scale_progress

__all__ = [
    "MAX_ROW_COUNT",
    "SHAPES",
    "SURFACE_ROW_COUNT",
    "Basins",
    "MomentumMap",
    "Plane",
    "RateGrid",
    "RateSweep",
    "RowTerms",
    "StepDerivation",
    "TiltedPlane",
    "ValidationCurve",
    "build_plane",
    "build_rate_grid",
    "compute_grid_paths",
    "derive_step",
    "find_closed_contour",
    "find_minimum_indices",
    "fit_with_automatic_settings",
    "get_reference_start",
    "iter_fits_by_rate",
    "map_basins",
    "map_momentum",
    "plane_for",
    "run_race",
    "scale_progress",
]
