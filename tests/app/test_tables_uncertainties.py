"""Cells that hold a value and its uncertainty, such as "12.3 ± 0.4"."""

import pytest
from pytest import approx

from gd_app.formatting.units import Quantity
from gd_app.tables import ReadOptions, TableError, read_table, select_data

ROWS = [(1, 2.1, 0.1), (2, -3.9, 0.1), (4, 8.3, 0.2), (7, 13.8, 0.4), (9, 17.5, 0.5)]


def build_text(cell_format="{} ± {}", separator=","):
    return "\n".join([f"c{separator}A", *(f"{x}{separator}{cell_format.format(*rest)}" for x, *rest in ROWS)])


def parse_text(text, *columns, types=(), **roles):
    options = ReadOptions(type=types)
    table = read_table(text.encode(), "table.csv", options=options)
    return select_data(table, columns[:-1], columns[-1] if columns else None, options, **roles)


@pytest.mark.parametrize(
    ("text", "unit", "factor"),
    [
        (build_text(), "", 1),
        (build_text("{}+/-{}", "\t"), "", 1),
        (build_text(separator=" "), "", 1),
        (build_text("{} +/- {}", " "), "", 1),
        (build_text("{}± {}", " "), "", 1),
        (
            build_text(separator=" ").replace(" ± ", " ±", 1).replace(" ± ", "± ", 1).replace(" ± ", "±", 1),
            "",
            1,
        ),
        (build_text("{} ±{}", " "), "", 1),
        (build_text("{}\u2009±\u2009{}"), "", 1),
        (build_text(separator=";").replace(".", ","), "", 1),
        (build_text("{} +- {} mV"), "mV", 1),
        (build_text("({} ± {}) eV"), "eV", 1),
        (build_text("{}% ± {}%"), "%", 1),
        (build_text("{}e-3 ± {}e-3"), "", 1e-3),
        (build_text("({}+/-{})e+05"), "", 1e5),
        (f"Run 4\n\n{build_text()}\n11,n/a\n", "", 1),
    ],
)
def test_uncertainty_in_the_cells_of_y_is_sigma(text, unit, factor):
    data = parse_text(text)
    assert data.y == approx([factor * y for _, y, _ in ROWS])
    assert data.sigma == approx([factor * sigma for *_, sigma in ROWS])
    assert (data.y_column.name, data.y_column.unit, data.sample_weight) == ("A", unit, None)


def test_space_separated_heading_may_name_the_uncertainty():
    data = parse_text(build_text(separator=" ").replace("c A", "c A ± SD"))
    assert data.y_column.name == "A±SD" and data.sigma == approx([sigma for *_, sigma in ROWS])


def test_space_separated_uncertainty_with_its_own_heading_is_a_column():
    data = parse_text(build_text("{} ±{}", " ").replace("c A", "c A SD"), "c", "A", sigma="SD")
    assert data.sigma == approx([sigma for *_, sigma in ROWS])


def test_type_number_reads_the_values_alone():
    data = parse_text(build_text(), types=("A=number",))
    assert data.y == approx([y for _, y, _ in ROWS]) and data.sigma is None and not data.warnings


def test_uncertainty_of_an_input_is_reported_as_unused():
    data = parse_text(build_text(), "A", "c")
    assert data.x[:, 0] == approx([y for _, y, _ in ROWS]) and data.sigma is None
    assert data.warnings == ('The uncertainties after ± in "A" are not used.',)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (build_text() + "\n11,21.5", 'line 7 holds "21.5", but it needs ±'),
        (build_text() + "\n11,21.5 ± 0", 'line 7 holds "21.5 ± 0"'),
        (build_text("{} ± {}%"), "has uncertainties in %, and values that are not"),
    ],
)
def test_unusable_uncertainty_is_rejected_with_the_alternative(text, message):
    with pytest.raises(TableError, match=f"{message}.*type to number"):
        parse_text(text)


def test_replicates_must_all_have_uncertainties():
    with pytest.raises(TableError, match="Only one of the replicates"):
        parse_text("c,A,B\n1,2.1,2.2 ± 0.1\n2,4.3,3.9 ± 0.2\n4,7.7,8.1 ± 0.2", "c", "A", replicates=["B"])


def test_edit_keeps_the_uncertainty_and_a_typed_value_rejects_it():
    quantity = Quantity(parse_text(build_text()).y_column)
    assert quantity.convert_input_to_cell("1,250.5+-0.5") == "1250.5 ± 0.5"
    with pytest.raises(TableError, match="is not a value"):
        quantity.parse_text("3 ± 0.5")
