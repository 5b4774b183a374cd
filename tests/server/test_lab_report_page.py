"""Where the Prediction page has the lab report's controls, and how links with invalid entries open."""


def test_food_trucks_lead_with_the_prediction_and_have_no_report_control(client):
    client.open("prediction", "data=food-trucks")
    assert "<strong>For 128,500 people" in client.text and "±" not in client.text
    assert not [label for label in client.widgets if label.startswith("Find")]


def test_chance_below_zero_is_shown_only_if_y_takes_both_signs(client):
    for first_y, is_expected in ((-1, True), (1, False)):
        client.open("")
        client.upload_file("table.csv", f"x,y\n1,{first_y}\n2,3\n3,4\n4,8\n".encode())
        client.open("prediction")
        assert "<strong>y = " in client.text and ("below zero" in client.text) == is_expected


def test_invalid_link_entries_are_reported_and_the_fit_is_shown(client):
    client.open("prediction", "data=co2-tax&sigma=9&fix=c%3D1&derive=<b>q</b>%3D2*k")
    assert "“sigma” is back at its default" in client.text and "no parameter c" in client.text
    assert "No quantity was derived" in client.text and "<b>" not in client.text
    assert "−0.103 ± 0.010" in client.text and "fix=" not in client.query
