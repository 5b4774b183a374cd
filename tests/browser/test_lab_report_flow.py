"""A calibration curve, from its upload to an unknown's concentration and a figure."""

from xml.etree import ElementTree

from playwright.sync_api import expect

from tests.support.page_actions import navigate_to, submit_text, upload_file, visit_page

# Made-up. The weighted line through the origin has the slope 0.0500, and the last row is imprecise.
CALIBRATION = b"Conc,<i>Abs</i>,SD\n2,0.102,0.002\n4,0.199,0.002\n6,0.300,0.002\n8,0.400,0.002\n10,0.8,0.5\n"


def test_calibration_goes_from_upload_to_unknown_and_vector_figure(browser, address):
    with visit_page(browser, address) as page:
        upload_file(page, CALIBRATION)
        page.get_by_role("button", name="Use as error bars").click()
        expect(page.locator(".errorbar")).to_have_count(5)
        with page.expect_download() as download:
            page.get_by_role("button", name="Save this plot as a picture").dispatch_event("click")
        assert download.value.suggested_filename.endswith(".svg")
        assert "Conc" in ElementTree.parse(download.value.path()).getroot().itertext()
        navigate_to(page, "Prediction")
        page.get_by_role("button", name="Parameters").click()
        submit_text(page, "Fix `b` at", "0")
        expect(page.locator(".lead").first).to_contain_text("<i>Abs</i> = 0.0500")
        page.keyboard.press("Escape")
        submit_text(page, "Find", "0.25")
        expect(page.locator(".table").nth(1)).to_contain_text("5.000 ± 0.044")

        page.get_by_role("button", name="Figure").click()
        page.get_by_label("x axis title").fill("c <b>&</b> $x$ (µM)")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download SVG").click()
        elements = list(ElementTree.parse(download.value.path()).iter())
        texts = {"".join(element.itertext()) for element in elements if element.tag.endswith("}text")}
        assert {"c <b>&</b> $x$ (µM)", "<i>Abs</i>", "95% confidence band", "Unknown"} <= texts
        assert not [element for element in elements if element.tag.endswith("}image")]
        assert "Conc" not in page.url and "Abs" not in page.url
