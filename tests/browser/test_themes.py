"""Both themes, on every page."""

from driving import expect

# Each visible text's contrast with what lies behind it, as WCAG defines it. Returns those under 4.5.
FAINT_TEXT = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (paints) => {
    for (const [colour, opacity] of paints) {
      Object.assign(canvas, { fillStyle: colour, globalAlpha: opacity }).fillRect(0, 0, 1, 1);
    }
    const linear = [...canvas.getImageData(0, 0, 1, 1).data].map((part) => part / 255)
      .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4));
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2];
  };
  const [faint, walker] = [new Set(), document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT)];
  let checked = 0;
  while (walker.nextNode()) {
    const [text, node] = [walker.currentNode.data.trim(), walker.currentNode.parentElement];
    if (!text || !node.checkVisibility({ opacityProperty: true, visibilityProperty: true })) continue;
    if (node.closest(":disabled, [aria-disabled=true], #js-plotly-tester")) continue;
    const behind = [];
    let opacity = 1;
    for (let each = node; each; each = each.parentElement) {
      behind.unshift([getComputedStyle(each).backgroundColor, 1]);
      opacity *= getComputedStyle(each).opacity;
    }
    const style = getComputedStyle(node);
    const ink = node instanceof SVGElement ? [style.fill, opacity * style.fillOpacity] : [style.color, opacity];
    const [low, high] = [behind, [...behind, ink]].map(luminance).sort((a, b) => a - b);
    const ratio = (high + 0.05) / (low + 0.05);
    checked += 1;
    if (ratio < 4.5) faint.add(`${text}: ${ratio.toFixed(1)}`);
  }
  return checked > 20 ? [...faint] : ["the page has hardly any text"];
}"""


def switch_to(viewer, theme):
    viewer.page.get_by_test_id("stMainMenu").get_by_role("button").click()
    viewer.page.get_by_role("menuitemradio", name=theme).click()
    viewer.page.keyboard.press("Escape")
    expect(viewer.page.get_by_test_id("stApp")).to_have_css("color-scheme", theme.lower())
    viewer.settle()


def test_text_has_contrast_on_every_page_in_both_themes(visit, demo_url):
    viewer, faint = visit(f"{demo_url}/?dark=false"), {}
    themes = ["Light", "Dark"]
    for page in ("Scene", "Metrics", "Failures", "Tune", "Compare", "Tracks", "Data"):
        viewer.go(page)
        faint[page, themes[0]] = viewer.page.evaluate(FAINT_TEXT)
        switch_to(viewer, themes[1])
        faint[page, themes[1]] = viewer.page.evaluate(FAINT_TEXT)
        themes.reverse()
    assert {where: texts for where, texts in faint.items() if texts} == {}


def test_the_scene_is_dark_in_the_light_theme_until_asked(visit, demo_url):
    viewer = visit(demo_url)
    assert [viewer.layout(chart)["plot_bgcolor"] for chart in ("scene", "pr-boxes")] == ["#0b0e14", "#ffffff"]
    viewer.click("Display")
    viewer.click("Dark view in the light theme too")
    assert viewer.layout("scene")["plot_bgcolor"] == "#fafbfc"
    viewer.page.keyboard.press("Escape")
    switch_to(viewer, "Dark")
    assert [viewer.layout(chart)["plot_bgcolor"] for chart in ("scene", "pr-boxes")] == ["#0b0e14", "#12161e"]
    viewer.click("Display")
    expect(viewer.page.get_by_test_id("stPopoverBody")).to_have_css("color-scheme", "dark")


def test_the_chosen_theme_outlasts_a_reload_of_another_page(visit, demo_url):
    viewer = visit(demo_url)
    for theme, page in (("Dark", "Data"), ("Light", "Scene")):
        switch_to(viewer, theme)
        viewer.go(page)
        viewer.open(viewer.page.url)
        expect(viewer.page.get_by_test_id("stApp")).to_have_css("color-scheme", theme.lower(), timeout=5000)
