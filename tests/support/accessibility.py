"""Checks that the page which a browser has open can be used by anybody, on any screen."""

from axe_playwright_python.sync_playwright import Axe

WIDE, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}

_OVERFLOW = """() => {
  const room = document.documentElement.clientWidth;
  if (document.documentElement.scrollWidth <= room) return null;
  const past = [...document.querySelectorAll("body *")]
    .filter(element => element.getBoundingClientRect().right > room);
  return past.at(-1)?.outerHTML.slice(0, 200) ?? "text that does not wrap";
}"""

# Notes which controls get the focus from now on, starts at the top, and gives their number.
_WATCH_FOCUS = """() => {
  const all = "a[href], button, input, select, textarea, summary, [onclick], [role=button]";
  const controls = [...document.querySelectorAll(all)].filter(element =>
    element.checkVisibility({visibilityProperty: true})
    && !element.matches(":disabled") && !element.closest("[aria-hidden=true], [inert]"));
  const marked = new Map(), stop = new AbortController();
  document.addEventListener("keyup", () => {
    const element = document.activeElement, style = getComputedStyle(element);
    const isMarked = style.outlineStyle !== "none" || style.boxShadow !== "none";
    marked.set(element, isMarked || marked.get(element));
  }, {signal: stop.signal});
  // Tab stops at one button of a radio group, and the arrow keys reach the others.
  const inReachedGroup = element => element.type === "radio"
    && [...marked.keys()].some(other => other.name === element.name && other.form === element.form);
  const left = () => controls.filter(e => e.isConnected && !marked.has(e) && !inReachedGroup(e));
  const shown = element => element.outerHTML.slice(0, 200);
  window.keyboardCheck = {
    left: () => left().length,
    end() {
      stop.abort();
      document.activeElement.blur();
      return [
        ...left().map(e => `Tab does not reach ${shown(e)}`),
        ...controls.filter(e => marked.has(e) && !marked.get(e))
          .map(e => `The focus cannot be seen on ${shown(e)}`),
      ];
    },
  };
  document.body.tabIndex = -1;
  document.body.focus();
  document.body.removeAttribute("tabindex");
  return controls.length;
}"""

# A check takes many steps, and would mix two states of a page that live.js changes meanwhile.
_HOLD_UPDATES = "() => { window.heldUpdate = window.update; window.update = () => {}; }"
_ALLOW_UPDATES = "() => { window.update = window.heldUpdate; }"


def _axe_problems(page):
    return [
        f"{violation['id']}: {node['html'][:200]} {node.get('failureSummary', '')}"
        for violation in Axe().run(page).response["violations"]
        for node in violation["nodes"]
    ]


def _keyboard_problems(page):
    left = page.evaluate(_WATCH_FOCUS)
    for _ in range(5):  # a field for a date or a time has several stops
        for _ in range(left):
            page.keyboard.press("Tab")
        left = page.evaluate("keyboardCheck.left()") and left
    return page.evaluate("keyboardCheck.end()")


def problems(page):
    """What is wrong with the page. It is left at its size, with nothing in focus."""
    found, size = [], page.viewport_size
    page.wait_for_load_state()  # its text can be there before its styles
    page.evaluate(_HOLD_UPDATES)
    for viewport in (WIDE, PHONE):
        page.set_viewport_size(viewport)
        width = f"{viewport['width']} px"
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            found += [f"{width}, {scheme}: {problem}" for problem in _axe_problems(page)]
        if culprit := page.evaluate(_OVERFLOW):
            found.append(f"{width}: The page scrolls sideways because of {culprit}")
        found += [f"{width}: {problem}" for problem in _keyboard_problems(page)]
    page.set_viewport_size(size)
    page.evaluate(_ALLOW_UPDATES)
    return found


def assert_accessible(page):
    """It passes axe-core in light and dark, fits 360 px, and Tab reaches each of its controls."""
    found = problems(page)
    assert not found, "\n".join([page.url, *found])
