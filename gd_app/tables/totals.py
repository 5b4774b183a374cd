"""Classify summary rows. Arithmetic finds them, and a label or a position confirms them."""

from itertools import islice, takewhile

import numpy as np

from gd_app.tables.aggregates import CHUNK_ROWS, SIGNIFICANCE_LEVEL, AggregateSearch
from gd_app.tables.patterns import Floats, Mask, match_cells
from gd_app.tables.text_table import TextTable

TOTAL_LABEL = (
    r"(?:sub|grand)?[- ]?tota(?:l|ls|le|al|ux|lt)|sum|ytd|(?:zwischen|gesamt)?summe|(?:ins)?gesamt"
    r"|(?:gesamt)?ergebnis|suma|soma|summa|razem|celkem|toplam|yhteensä|итого|всего|[合小总總][計计]"
)
MEAN_LABEL = r"mean|average|avg|median|mittelwert|durchschnitt|moyenne|promedio|среднее|平均"
LABEL_PATTERNS = {
    "statistic": r"(?i:min|minimum|max|maximum|std|(?:std?|standard)\W*dev\w*\.?|sd|variance|count):?",
    "mean": rf"(?i:(?:.*\PL)?(?:{MEAN_LABEL})(?:\PL.*)?)",
    "sum": rf"(?i:(?:.*\PL)?(?:{TOTAL_LABEL})(?:\PL.*)?)",  # as in "North total", but also "Total Recall"
    "total": rf"(?i:{TOTAL_LABEL}) ?:?",
}
MAX_MARKED_CHANCE = 0.05  # of a coincidence in any of the rows that a label or a position marks
MAX_NESTING = 6  # levels of subtotals
MAX_FOOTER_ROWS = 8
MAX_RARE_ROWS = 1000


@np.errstate(all="ignore")
def find_totals(
    table: TextTable, names: list[str], values: Floats, kept_lines: tuple[int, ...]
) -> tuple[Mask, Mask]:
    """Return masks of the confirmed and of the suspected summary rows, in the columns `names`.

    `values` has the shape (columns, rows). A row in `kept_lines` is always data.
    """
    is_candidate = np.ones(table.row_count, bool)
    if kept_lines:
        is_candidate = ~table.body.index.isin(kept_lines)
    labels, is_apart, has_labels = _find_markers(table, dict(zip(names, values, strict=True)))
    is_marked = labels["sum"] | labels["mean"] | is_apart
    is_anchor = is_marked | labels["statistic"] | _find_outliers(values[-1])

    confirmed, suspected, closes_block = np.zeros((3, table.row_count), bool)
    for _ in range(MAX_NESTING):  # each pass removes the innermost level of totals
        indices = np.flatnonzero(~(confirmed | suspected))
        if len(indices) < 2:
            break
        search = AggregateSearch(values if len(indices) == table.row_count else values[:, indices])
        anchors = np.flatnonzero(is_anchor if len(indices) == table.row_count else is_anchor[indices])
        anchored = search.match_anchors(np.union1d(anchors, [0, len(indices) - 1]))
        significant = search.find_significant(anchored)

        rows, chance = indices[anchored.row], anchored.chance.to_numpy() * is_marked.sum()
        is_complete = anchored.is_complete.to_numpy()
        is_confirmed = is_marked[rows] & is_complete & (chance < MAX_MARKED_CHANCE)
        # a column may be a ratio.
        is_confirmed |= labels["sum"][rows] & (is_complete | (chance < SIGNIFICANCE_LEVEL))
        total_rows = np.union1d(rows[is_confirmed], indices[significant.row])
        if not (total_rows := total_rows[is_candidate[total_rows]]).size:
            mean_rows = np.unique(
                rows[labels["mean"][rows] & is_complete & anchored.has_mean & ~anchored.is_below]
            )
            # If most rows with the label match nothing, it is a category, as in Poor, Average, Good.
            suspected[mean_rows] = 2 * len(mean_rows) > np.count_nonzero(labels["mean"] & ~suspected)
            suspected[indices[search.find_grand_totals(bool(table.excluded_lines))]] = True
            break
        suspected[total_rows], confirmed[total_rows] = True, is_marked[total_rows]
        closes_block[indices[significant.row[significant.is_decisive & ~significant.is_below]]] = True
    if has_labels and suspected[-1] and closes_block[-1]:
        confirmed |= suspected & closes_block

    suspected |= _find_unverified(values, labels, is_apart, confirmed | suspected)
    # A few rows below the final total may hold a spread or a target, unless totals stand above their blocks.
    footer_rows = int(confirmed[::-1][: MAX_FOOTER_ROWS + 1].argmax())
    if not suspected[0] and footer_rows <= table.row_count // 3:
        suspected[table.row_count - footer_rows :] = True
    return confirmed, suspected & is_candidate & ~confirmed


def _find_unverified(values: Floats, labels: dict[str, Mask], is_apart: Mask, is_total: Mask) -> Mask:
    """Return the rows that look like summaries but match no block, such as a maximum or a stale total."""
    row_count, unverified = len(is_total), labels["total"].copy()
    for row in np.flatnonzero((labels["sum"] | labels["mean"] | labels["statistic"]) & ~is_total).tolist():
        above, value = values[:, max(row - MAX_RARE_ROWS, 0) : row], values[:, [row]]
        is_last = row == row_count - 1
        if labels["sum"][row]:
            is_plausible = is_last or (row > 1 and not (above >= value).any())
        elif labels["mean"][row]:
            is_plausible = is_last and labels["mean"].sum() == 1
        else:
            is_plausible = bool((above == value).any(axis=1).all())
        follows_summary = row > 0 and (is_total[row - 1] or unverified[row - 1])
        unverified[row] |= is_plausible or is_apart[row] or follows_summary
    return unverified


def _find_outliers(column: Floats) -> Mask:
    """Return the few rows that are large enough to be the sum of a long block."""
    head = np.sort(abs(column[:CHUNK_ROWS]))
    limit = 20 * head[np.isfinite(head).sum() // 2]
    is_outlier = (column > limit) | (column < -limit)
    return is_outlier & (np.count_nonzero(is_outlier) <= MAX_RARE_ROWS)


def _find_markers(table: TextTable, columns: dict[str, Floats]) -> tuple[dict[str, Mask], Mask, bool]:
    """Return signs of summary rows: masks by label ("sum", "mean"…), and a mask of rows that are set apart.

    The third result is whether the table has a text column. A row is set apart if it follows a gap, or lacks the label
    that other rows have.
    """
    body, others = table.body, [name for name in table.positions if name not in columns]
    text_names = [name for name in others if table.kinds[name] == "text"][:8]
    cells = [body[name] for name in {*others[:3], *text_names}]
    cells += [
        body[name].where(np.isnan(column), "") for name, column in columns.items() if np.isnan(column).any()
    ]
    cells = [column for column in cells if not match_cells(column, r"[-+\d.,]*").all()]  # labels have letters

    def combine_rare(masks: list[Mask], max_count: float) -> Mask:
        """Return the union of those `masks` that select at most `max_count` rows.

        A marker that most rows have, such as the label "Sales, total", is no evidence.
        """
        return np.any(
            [np.zeros(table.row_count, bool), *(mask for mask in masks if mask.sum() <= max_count)], axis=0
        )

    labels = {
        key: combine_rare([match_cells(column, pattern) for column in cells], 0.7 * table.row_count)
        for key, pattern in LABEL_PATTERNS.items()
    }
    follows_gap = np.append(False, np.diff(body.index.to_numpy()) > 1)
    # Further right, empty cells are common.
    leading = islice(takewhile(others.__contains__, table.positions), 3)
    unlabeled = [match_cells(body[name], "" if name in text_names else r"|\pL{3}\D*") for name in leading]
    return (
        labels,
        combine_rare([follows_gap, *unlabeled], min(MAX_RARE_ROWS, table.row_count / 3)),
        bool(text_names),
    )
