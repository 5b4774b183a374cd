"""A fit by group on the pages, on a real server."""

from urllib.parse import urlencode

TABLE = b"t,y1,y2,Sample\n" + b"".join(
    f"{t},{start / 2**t + 0.01:.4f},{start / 2**t - 0.01:.4f},{label}\n".encode()
    for label, start in (("<b>A", 8), ("B", 4))
    for t in range(5)
)
QUERY = "data=own&x=1&y=2&replicates=3&group=4&"


def test_food_trucks_have_no_group_controls(client):
    for page in ("", "prediction"):
        client.open(page, "data=food-trucks")
        assert not {"One curve for each", "Replicates of y", "Share between groups"} & client.widgets.keys()


def test_prediction_reports_groups_and_other_pages_say_that_they_pool(client):
    client.open("")
    client.upload_file("made_up.csv", TABLE)
    query = QUERY + urlencode(
        {"formula": "a*exp(-k*x)", "shared": "k", "derive": "half=log(2)/k", "inverse": 2}
    )
    client.open("", query)
    assert {"One curve for each", "Replicates of y"} <= client.widgets.keys()
    client.open("prediction", query)
    assert (
        "2 groups, 20 rows" in client.text
        and "All groups share k. F(1, " in client.text
        and "&lt;b&gt;A" in client.text
    )
    assert all(f"<td>{value}" in client.text for value in ("8.000", "4.000", "0.693", "1.000", "2.000"))
    for page in ("model", "loss_surface", "descent"):
        client.open(page, query)
        assert "This page fits one curve to all rows" in client.text

    client.open("prediction", QUERY + "degree=2")
    assert "The groups are not used" in client.text
    client.open("prediction", "data=own&x=1&y=2&group=2")
    assert "“group” is back at its default" in client.text
