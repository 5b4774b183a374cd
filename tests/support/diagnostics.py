"""Access to the diagnostics of a fit by code."""


def list_codes(result):
    """Return the code of each diagnostic of `result`: warnings first."""
    return [diagnostic.code for diagnostic in result.diagnostics]


def get_values(result, code):
    """Return the values of the only diagnostic of `result` that has `code`."""
    (values,) = [diagnostic.values for diagnostic in result.diagnostics if diagnostic.code == code]
    return values
