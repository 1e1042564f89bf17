import pytest

from tests.accessibility import COLOUR_RULES, serious_violations
from tests.service.web.tour import tour

LAYOUT_FAULTS = """() => {
    const root = document.querySelector("dialog#pin[open], dialog[open]") ?? document.body;
    const shown = selector => [...root.querySelectorAll(selector)]
        .filter(node => node.checkVisibility({visibilityProperty: true}));
    const faults = [];
    for (const control of shown("a, button, input, select")) {
        const {width, height} = control.getBoundingClientRect();
        if (Math.min(width, height) < 43.9) faults.push(`small target: ${control.outerHTML}`);
    }
    const lines = shown("*").flatMap(node => [...node.childNodes]
        .filter(child => child.nodeType === Node.TEXT_NODE && child.data.trim())
        .flatMap(text => {
            const range = new Range();
            range.selectNode(text);
            const layer = node.closest("#dock, .ticks, .bar");  // These float above the page.
            return [...range.getClientRects()].map(box => ({node, text, box, layer}));
        }));
    for (const [index, {node, text, box, layer}] of lines.entries()) {
        if (parseFloat(getComputedStyle(node).fontSize) < 12) faults.push(`tiny: ${text.data}`);
        if (box.left < 0 || box.right > innerWidth) faults.push(`cut off: ${text.data}`);
        for (const next of lines.slice(index + 1)) {
            const across = Math.min(box.right, next.box.right) - Math.max(box.left, next.box.left);
            const down = Math.min(box.bottom, next.box.bottom) - Math.max(box.top, next.box.top);
            if (next.text !== text && next.layer === layer && across > 1 && down > box.height / 4)
                faults.push(`overlap: ${text.data} and ${next.text.data}`);
        }
    }
    return faults;
}"""


@pytest.mark.parametrize("width_px", [390, 1280])
def test_axe_finds_nothing_serious_on_any_screen(new_page, new_home, width_px):
    page = new_page(viewport={"width": width_px, "height": 800}, reduced_motion="reduce")
    for view in tour(page, new_home, 4):
        assert page.evaluate(LAYOUT_FAULTS) == [], view
        for theme, rules in (("dark", COLOUR_RULES), ("light", None)):
            page.emulate_media(color_scheme=theme)
            page.locator(f"html[data-theme={theme}]").wait_for()
            assert serious_violations(page, rules) == [], (view, theme)


def test_the_checks_find_pale_text_small_targets_and_overlaps(page):
    page.set_content(
        """<html lang=en><title>Faults</title><p style="color: #aaa">Pale</p><button>Small</button>
        <p style="line-height: 2px"><b>One</b><br><b>Two</b>"""
    )
    assert [rule for rule, *_ in serious_violations(page)] == ["color-contrast"]
    kinds = [fault.partition(":")[0] for fault in page.evaluate(LAYOUT_FAULTS)]
    assert kinds == ["small target", "overlap"]


def test_text_at_twice_its_size_neither_overlaps_nor_leaves_a_phone(new_page, new_home):
    page = new_page(viewport={"width": 390, "height": 800})
    page.add_init_script("onload = () => document.documentElement.style.fontSize = '200%'")
    for view in tour(page, new_home, 24):
        assert page.evaluate("parseFloat(getComputedStyle(document.body).fontSize)") == 30
        assert page.evaluate(LAYOUT_FAULTS) == [], view
