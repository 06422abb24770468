// What runs first in each page and worker of `archiver open`. `shift` is in milliseconds.

const SHIFTED = Symbol.for("archiver.shift");
if (self[SHIFTED] !== undefined) return;
Object.defineProperty(self, SHIFTED, { value: shift });
setClock(self, shift);

// A page dates its cookies by its own clock, and the browser would find them long expired.
changeProperty(self.Document?.prototype, "cookie", {
  set: (value) =>
    String(value).replace(/(;\s*expires\s*=)([^;]*)/gi, (all, name, date) =>
      Date.parse(date) ? name + new Date(Date.parse(date) - shift).toUTCString() : all,
    ),
});
changeArgument(self.CookieStore?.prototype, "set", 0, (cookie) =>
  cookie.expires == null ? cookie : { ...cookie, expires: Number(cookie.expires) - shift },
);

// DevTools, which brings this script in, would make the page take its reader for a robot.
changeProperty(self.Navigator?.prototype, "webdriver", { get: () => false });
