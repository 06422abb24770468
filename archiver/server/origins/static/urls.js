// Turns an archived URL into the one that serves it, and back. Labels are spelt as in names.py.

const OWN = "/__archiver__/";
const LETTERS = { "https:": "s", "http:": "h", "ftp:": "f" };
const NativeURL = URL;
const archivedOrigin = new NativeURL(site.origin);
const scheme = new NativeURL(self.origin === "null" ? location.href : self.origin).protocol;
const ownOrigin = `${scheme}//${site.host}`;
const ownName = site.host.split(":")[0];
const ABSOLUTE = /^[\0- ]*(?:https?:|ftp:)?[/\\]{2}/i;

function isServed(url) {
  return url.protocol === scheme && url.host.endsWith(`.${site.suffix}`);
}

function served(value) {
  const text = String(value);
  if (!ABSOLUTE.test(text)) return text;
  let url;
  try {
    url = new NativeURL(text, archivedOrigin);
  } catch {
    return text;
  }
  const rest = url.href.slice(url.href.indexOf("/", url.protocol.length + 2));
  if (url.host.endsWith(`.${site.suffix}`) && /^\d{14}-/.test(url.host)) {
    return text.replace(/^\s*https?:/i, scheme); // served already
  }
  if (url.hostname === ownName) return ownOrigin + rest;
  if (url.hostname.endsWith(`.${ownName}`)) {
    // The script built it from `location`, as in "api." + location.host.
    const name = url.hostname.slice(0, -ownName.length) + archivedOrigin.host;
    return served(`${archivedOrigin.protocol}//${name}${rest}`);
  }
  if (url.origin === site.origin) return ownOrigin + rest;
  const spelt = url.hostname.replaceAll("-", "--").replaceAll(".", "-");
  const label = `${site.stamp}-${LETTERS[url.protocol]}${url.port}-${spelt}`;
  if (label.length <= 63 && /^[a-z0-9]+((\.|-+)[a-z0-9]+)*$/.test(url.hostname)) {
    return `${scheme}//${label}.${site.suffix}${rest}`;
  }
  return `${ownOrigin}${OWN}to/${url.protocol.slice(0, -1)}/${url.host}${rest}`;
}

// A URL of another site reads as the page wrote it. The page's own must match `location`.
function written(text) {
  const parts = /^(?:https?:)?\/\/(\d{14}-([shf])(\d*)-([a-z0-9-]+)\.([^/]+))(.*)/s.exec(text);
  if (!parts || parts[5] !== site.suffix || parts[1] === site.host) return text;
  const [, , letter, port, spelt, , rest] = parts;
  const protocol = Object.keys(LETTERS).find((key) => LETTERS[key] === letter);
  const host = spelt.replace(/--?/g, (dashes) => (dashes === "--" ? "-" : "."));
  return `${protocol}//${host}${port && ":"}${port}${rest}`;
}

function servedCss(value) {
  const text = String(value);
  if (!text.includes("//")) return text;
  const start = /(url\(\s*["']?|@import\s*["']|image-set\(\s*["']|x\s*,\s*["'])/.source;
  const urls = new RegExp(`(url\\(\\s*["']?data:[^)]*)|${start}((?:https?:)?//[^/"')\\s]+/?)`, "gi");
  return text.replace(urls, (all, data, before, url) => (data ? all : before + served(url)));
}
