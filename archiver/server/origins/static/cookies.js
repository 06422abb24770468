// Lets a page keep cookies in its frame, by its own clock. cookies.py does so for the server's.

function keepCookies(scope) {
  changeProperty(scope.Document.prototype, "cookie", {
    set(value) {
      const [pair, ...attributes] = String(value).split(";");
      const named = (name) => attributes.findLast((text) => text.trim().toLowerCase().startsWith(name));
      const expires = Date.parse(named("expires=")?.split("=")[1]);
      const life = Number.isNaN(expires) ? "" : `max-age=${Math.ceil((expires - Date.now()) / 1000)}`;
      // To the browser the frame is a third party, whose other cookies it would drop.
      const framed = isSecureContext ? "SameSite=None; Secure; Partitioned" : "";
      return [pair, named("path="), named("max-age=") ?? life, framed].filter(Boolean).join(";");
    },
  });
  changeMethod(scope.CookieStore?.prototype, "set", (call, [first, value]) => {
    const cookie = typeof first === "object" ? first : { name: first, value };
    const expires = cookie.expires == null ? null : Number(cookie.expires) - scope[PREPARED];
    return call({ ...cookie, expires, domain: null, sameSite: "none", partitioned: true });
  });
  // A sandbox forbids setting it, with an error that would stop the script.
  Object.defineProperty(scope.Document.prototype, "domain", {
    configurable: true,
    get: () => archivedOrigin.hostname,
    set() {},
  });
}

// False in a browser that keeps storage or cookies from a frame of another site.
function hasStorage() {
  try {
    void localStorage;
  } catch {
    return false;
  }
  if (isSecureContext) return true;
  document.cookie = "__archiver=1";
  const kept = document.cookie.includes("__archiver=1");
  document.cookie = "__archiver=; max-age=0";
  return kept;
}
