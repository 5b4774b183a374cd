"""The options, the output file and the report of `descent-lab grade`."""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from gd_app.formatting import descriptions
from gd_app.formatting.units import format_count
from gd_app.tables import ParsedTable, TableError, check_size
from gd_app.tables.errors import format_line_numbers, format_list, quote_text
from gd_core import InputError, Options
from gd_core.lowlevel import Problem
lazy from gd_app.datasets.submissions import Submissions, select_submissions
lazy from gd_app.formatting.csv_output import to_csv
lazy from gd_app.tables.records import iter_record_splits
lazy from gd_core.checking import DEFAULT_TOLERANCE, Grade, Grader

GRADE_COLUMNS = ["passed", "cause", "feedback"]
UNGRADED_CAUSES = ("blank", "malformed")
MAX_LISTED_CAUSES = 10

type Grades = dict[int, Grade]  # by line number


def add_arguments(grade: argparse.ArgumentParser) -> None:
    """Add the arguments that `grade` has in addition to those of `fit`."""
    grade.add_argument(
        "submissions", metavar="SUBMISSIONS", type=Path, help="a table with a row for each student"
    )
    grade.add_argument(
        "--tolerance", metavar="T", type=float, help="the largest relative error that passes (default: 0.001)"
    )
    grade.add_argument(
        "--output", metavar="OUT", type=Path, help="the CSV file to write (default: SUBMISSIONS-graded.csv)"
    )
    grade.add_argument(
        "--answer",
        action="append",
        default=[],
        metavar="NAME=COL",
        help="a parameter's column, by header or position from 1",
    )
    grade.add_argument("--id", metavar="COL", help="the column that identifies a student")
    grade.add_argument("--answer-sheet", metavar="SHEET", help="the sheet of a workbook of submissions")
    grade.add_argument(
        "--answer-decimal", choices=("point", "comma"), help="the decimal mark of an answer such as 1,166"
    )


def run_grade(
    args: argparse.Namespace, problem: Problem, options: Options, data: ParsedTable
) -> tuple[dict[str, Any], str]:
    """Grade the submissions in `args`, write the output file, and return the JSON report and the text report."""
    output_path = _resolve_output_path(args)
    tolerance = DEFAULT_TOLERANCE if args.tolerance is None else args.tolerance
    grader = Grader.from_problem(problem, options, tolerance, data.unparsed_lines_text)
    submissions = _read_submissions(args, grader)
    grades = _grade_rows(submissions, grader)
    try:
        output_path.write_bytes(_format_graded_file(submissions, grades))
    except OSError as error:
        raise InputError(f"cannot write {output_path}: {error.strerror}.") from None
    report = {
        "submissions": len(grades),
        "passed": sum(grade.passed for grade in grades.values()),
        "tolerance": grader.tolerance,
        "expected": grader.expected,
        "causes": dict(Counter(grade.cause for grade in grades.values()).most_common()),
        **{cause: [line for line in grades if grades[line].cause == cause] for cause in UNGRADED_CAUSES},
        "duplicates": submissions.find_duplicates(),
        "output": str(output_path),
        "notes": [*grader.notes, *_iter_tolerance_notes(grades), *data.warnings],
    }
    lines = [f"({' '.join(data.info_messages)})", *_iter_report_lines(report, submissions, grader)]
    return report, "\n".join(lines).replace("−", "-")


def _resolve_output_path(args: argparse.Namespace) -> Path:
    """Return the path to write. Raises InputError if it is an input, or exists and was not named by `--output`."""
    path: Path = args.output or args.submissions.parent / f"{args.submissions.stem}-graded.csv"
    if path.exists():
        if any(source.exists() and path.samefile(source) for source in (Path(args.file), args.submissions)):
            raise InputError(f"The output {path} is an input file. Give --output another name.")
        if not args.output:
            raise InputError(f"{path} exists. To replace it, give it as --output.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"--output {path} names a workbook, but the output is CSV. Use the suffix .csv.")
    return path


def _read_submissions(args: argparse.Namespace, grader: Grader) -> Submissions:
    """Read the file `args.submissions`, with a column for each parameter of `grader`."""
    name_sets = [grader.parameter_names, *([["w", "b"]] if grader.accepts_coefficient_list else [])]
    chosen_columns = {}
    for entry in args.answer:
        name, _, column = (part.strip() for part in entry.partition("="))
        if not (column and any(name in names for names in name_sets)):
            raise InputError(
                f"--answer {entry} must be NAME=COL, with NAME one of {format_list(name_sets[0])}."
            )
        chosen_columns[name] = column
    path = args.submissions
    try:
        check_size(path.stat().st_size, path.name)
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    splits = iter_record_splits(raw, path.name, args.answer_sheet, args.encoding)
    return select_submissions(splits, path.name, name_sets, chosen_columns, args.id, args.answer_decimal)


def _grade_rows(submissions: Submissions, grader: Grader) -> Grades:
    """Return the grade of every row. The feedback of a duplicate names the other rows of that student."""
    answers, grades = {}, {}
    for line in submissions.rows:
        try:
            answers[line] = submissions.get_answer(line)
        except TableError as error:
            grades[line] = Grade(False, "malformed", str(error))
    grades.update(zip(answers, grader.grade_submissions(answers.values()), strict=True))
    for lines in submissions.find_duplicates():
        for number, line in enumerate(lines, 1):
            note = f"Duplicate: submission {number} of {len(lines)} with this identifier."
            grades[line] = grades[line]._replace(feedback=f"{grades[line].feedback} {note}")
    return dict(sorted(grades.items()))


def _format_graded_file(submissions: Submissions, grades: Grades) -> bytes:
    """Return the submissions as CSV, with `GRADE_COLUMNS` appended, or replaced if the file was graded before."""
    header, separator = submissions.header, ";" if submissions.records.separator == ";" else ","
    width = len(header) - len(GRADE_COLUMNS) * (header[-len(GRADE_COLUMNS) :] == GRADE_COLUMNS)
    rows = []
    for line, row in submissions.rows.items():
        cells, grade = row[:width], grades[line]
        if any(surplus := row[len(header) :]):  # kept in the last column, so that no text is lost
            cells[-1] = submissions.records.separator.join([cells[-1], *surplus])
        rows.append([*cells, str(grade.passed).lower(), grade.cause, grade.feedback])
    names = [f"{name} (submitted)" if name in GRADE_COLUMNS else name for name in header[:width]]
    return to_csv(pd.DataFrame(rows, columns=[*names, *GRADE_COLUMNS], dtype="str"), separator)


def _iter_tolerance_notes(grades: Grades) -> Iterator[str]:
    """Yield a note if submissions pass although their digits show a mistake."""
    causes = Counter(grade.cause for grade in grades.values() if grade.passed and grade.cause != "correct")
    if causes:
        listed = format_list([f"{cause} ({count:,})" for cause, count in causes.most_common()])
        yield f"These mistakes are within the tolerance, and pass: {listed}. A smaller --tolerance fails them."


def _iter_report_lines(report: dict[str, Any], submissions: Submissions, grader: Grader) -> Iterator[str]:
    """Yield the lines of the text report for the JSON `report`."""
    header = submissions.header
    columns = [
        f"{name} from {quote_text(header[index])}" for name, index in submissions.answer_columns.items()
    ]
    columns += [
        f"the identifier from {quote_text(header[index])}" for index in submissions.identifier_columns
    ]
    yield f"(Read {format_list(columns)}.)"
    yield f"Checked against: {descriptions.describe_method(grader.fit)}."
    expected = format_list([f"{name} = {value:.10g}" for name, value in report["expected"].items()])
    yield f"Expected {expected}, within a relative tolerance of {report['tolerance']:g}."
    yield f"{report['passed']:,} of {format_count(report['submissions'], 'submission')} passed."
    mistakes = [item for item in report["causes"].items() if item[0] not in ("correct", *UNGRADED_CAUSES)]
    if mistakes:
        yield "Commonest mistakes:"
        yield from (f"{count:>7,}  {cause}" for cause, count in mistakes[:MAX_LISTED_CAUSES])
    for cause in UNGRADED_CAUSES:
        if report[cause]:
            yield f"{cause.capitalize()}: {format_line_numbers(report[cause])}."
    if report["duplicates"]:
        groups = [" and ".join(map(str, lines[:MAX_LISTED_CAUSES])) for lines in report["duplicates"]]
        yield f"Duplicate identifiers, each row graded: lines {format_list(groups)}."
    yield from (f"Note: {note}" for note in report["notes"])
    yield f"Wrote {report['output']}."
