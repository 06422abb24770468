"""Small sites that scripts build."""

import json

from tests.support.site import Reply

ALWAYS, AUTO = ("--render", "always"), ("--render", "auto")


def script(code):
    return Reply(code, mime="text/javascript")


def data(value, **headers):
    headers = {"Access-Control-Allow-Origin": "*", **headers}
    return Reply(json.dumps(value), headers=headers, mime="application/json")


def shell(code):
    """A page with no text of its own. `root` is the element for the code to fill."""
    return f'<!doctype html><title>Shell</title><div id="root"></div><script>{code}</script>'


def fetching(*urls):
    """A page that asks for each URL, and shows nothing."""
    calls = (f"fetch({json.dumps(url)}, {{mode: 'no-cors'}}).catch(() => 0);" for url in urls)
    return shell("".join(calls))


_APP = """
fetch('/api' + location.pathname + '.json').then(answer => answer.json()).then(page => {
  document.title = page.title;
  root.innerHTML = `<p>${page.text}</p>` + page.links.map(to => `<a href="${to}">on</a>`).join('');
});
"""


def app(site, pages, words="story"):
    """On every host, /0 leads to /1 ... /pages-1, by links that only its script can see."""

    def answer(hit):
        name = hit.target.removeprefix("/api").removesuffix(".json")[1:]
        if not name.isdigit():
            return None
        if hit.target.startswith("/api/"):
            first = int(name) * 3 + 1
            links = [f"/{n}" for n in range(first, min(first + 3, pages))]
            return data({"title": f"Page {name}", "text": f"The {words} of {name}", "links": links})
        if hit.headers.get("if-none-match") == '"shell"':
            return Reply(status=304)
        page = '<!doctype html><div id="root"></div><script src="/app.js"></script>'
        return Reply(page + f"<!-- {'padding ' * 200} -->", headers={"ETag": '"shell"'})

    site["/app.js"] = script(_APP)
    site.default = answer


def app_urls(site, pages, host="127.0.0.1"):
    paths = [path for n in range(pages) for path in (f"/{n}", f"/api/{n}.json")]
    return {site.url(path, host) for path in [*paths, "/app.js", "/robots.txt"]}
