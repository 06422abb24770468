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
  // A sandbox forbids setting it, with an error that would stop the script.
  Object.defineProperty(scope.Document.prototype, "domain", {
    configurable: true,
    get: () => archivedOrigin.hostname,
    set() {},
  });
}
