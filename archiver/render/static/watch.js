// Runs before a page's own scripts, in their world, and tells what the page is waiting for.
// A page can fool this, but only about when it has finished loading. See read.js for the rest.
(channel) => {
  const { setTimeout, clearTimeout, CustomEvent, EventTarget } = window;
  const { addEventListener, dispatchEvent } = EventTarget.prototype;
  const { apply, construct } = Reflect;
  const { stringify } = JSON;
  const realNow = performance.now.bind(performance);
  const state = { watchesScroll: false, hasWorkers: false, jobs: 0, framesAsked: 0, timersSet: 0 };

  // A proxy keeps the name, the length and the look of what it wraps.
  const wrap = (owner, name, call) => {
    if (typeof owner?.[name] === "function") owner[name] = new Proxy(owner[name], { apply: call });
  };
  const noteNew = (name, fact) => {
    if (!window[name]) return;
    window[name] = new Proxy(window[name], {
      construct: (target, args, as) => ((state[fact] = true), construct(target, args, as)),
    });
  };

  // The timers' clock stands still while we hold a request back, so that our politeness cannot
  // trip a page's time-outs. Short timers drive drawing, and are left alone.
  const SHORT = 250;
  let heldSince = null;
  let heldFor = 0;
  const now = () => (heldSince ?? realNow()) - heldFor;
  const timers = new Map();
  const runs = new Map(); // how often each callback has run, known by its source

  const start = (repeats) => (native, self, [callback, wait, ...args]) => {
    const delay = Math.max(wait | 0, 0);
    if (typeof callback !== "function") {
      const source = callback;
      callback = () => apply(setTimeout, window, [source]);
    }
    const timer = { callback, delay, due: now() + delay, number: ++state.timersSet };
    const fire = () => {
      const left = timer.due - now();
      if (delay >= SHORT && left > 20) {
        if (!repeats) timer.again = apply(setTimeout, window, [fire, Math.max(left, 100)]);
        return;
      }
      if (repeats) timer.due = now() + delay;
      else timers.delete(id);
      if (runs.size < 10000) runs.set(nameOf(timer), (runs.get(nameOf(timer)) ?? 0) + 1);
      apply(callback, window, args);
    };
    const id = apply(native, window, [fire, delay]);
    timers.set(id, timer);
    listen();
    return id;
  };
  const sourceOf = Function.prototype.toString;
  const nameOf = (timer) =>
    (timer.name ??= timer.delay + apply(sourceOf, timer.callback, []).slice(0, 200));
  const clear = (native, self, [id]) => {
    apply(clearTimeout, window, [timers.get(id | 0)?.again]);
    timers.delete(id | 0);
    apply(native, window, [id]);
  };
  wrap(window, "setTimeout", start(false));
  wrap(window, "setInterval", start(true));
  wrap(window, "clearTimeout", clear);
  wrap(window, "clearInterval", clear);
  wrap(AbortSignal, "timeout", (native, self, [delay]) => {
    const control = new AbortController();
    const abort = () => control.abort(new DOMException("signal timed out", "TimeoutError"));
    const id = start(false)(setTimeout, window, [abort, Math.min(delay, 2 ** 31 - 1)]);
    timers.delete(id); // nothing is gained by waiting for a time-out
    return control.signal;
  });

  // Work that ends by itself, with no request and no timer.
  const done = () => void state.jobs--;
  const { then } = Promise.prototype;
  const promising = (native, self, args) => {
    const promise = apply(native, self, args);
    state.jobs++;
    apply(then, promise, [done, done]);
    return promise;
  };
  for (const name of ["compile", "compileStreaming", "instantiate", "instantiateStreaming"])
    wrap(window.WebAssembly, name, promising);
  wrap(window.Scheduler?.prototype, "postTask", promising);
  for (const name of ["open", "match", "keys"]) wrap(window.CacheStorage?.prototype, name, promising);
  const endingWith = (...events) => (native, self, args) => {
    const target = apply(native, self, args);
    state.jobs++;
    for (const event of events) apply(addEventListener, target, [event, done, { once: true }]);
    return target;
  };
  wrap(IDBFactory.prototype, "open", endingWith("success", "error"));
  wrap(IDBDatabase.prototype, "transaction", endingWith("complete", "abort"));
  for (const name of ["requestAnimationFrame", "requestIdleCallback"])
    wrap(window, name, (native, self, args) => (state.framesAsked++, apply(native, window, args)));
  noteNew("Worker", "hasWorkers");
  noteNew("SharedWorker", "hasWorkers");
  wrap(window.ServiceWorkerContainer?.prototype, "register", (native, self, args) => {
    state.hasWorkers = true;
    return apply(native, self, args);
  });

  // Scrolling is costly, and is done only if something would notice.
  noteNew("IntersectionObserver", "watchesScroll");
  wrap(EventTarget.prototype, "addEventListener", (native, self, args) => {
    if (args[0] === "scroll" || args[0] === "scrollend") state.watchesScroll = true;
    return apply(native, self ?? window, args);
  });
  for (const owner of [window, Document.prototype, HTMLElement.prototype]) {
    const property = Object.getOwnPropertyDescriptor(owner, "onscroll");
    wrap(property, "set", (native, self, args) => {
      state.watchesScroll = true;
      apply(native, self, args);
    });
    Object.defineProperty(owner, "onscroll", property);
  }

  // A reader sees what is in a closed shadow root too.
  wrap(Element.prototype, "attachShadow", (native, self, [options]) =>
    apply(native, self, [{ ...options, mode: "open" }]),
  );
  // Going back would unload the page, and that cannot be cancelled.
  for (const name of ["back", "forward", "go"]) wrap(History.prototype, name, () => {});

  const answer = ({ detail: holding }) => {
    if (holding) heldSince ??= realNow();
    else if (heldSince !== null) [heldFor, heldSince] = [heldFor + realNow() - heldSince, null];
    let list = "";
    let count = 0;
    timers.forEach((timer) => {
      if (timer.delay > 10000 || ++count > 200) return;
      const left = Math.max(timer.due - now(), 0) / 1000;
      list += `,[${left},${timer.delay / 1000},${runs.get(nameOf(timer)) ?? 0},${timer.number}]`;
    });
    let facts = "";
    for (const name of ["watchesScroll", "hasWorkers", "jobs", "framesAsked", "timersSet"])
      facts += `"${name}":${stringify(state[name])},`;
    const detail = `{${facts}"timers":[${list.slice(1)}]}`;
    apply(dispatchEvent, window, [new CustomEvent(`${channel}-answer`, { detail })]);
  };
  // document.open() removes every listener.
  const listen = () => apply(addEventListener, window, [channel, answer]);
  listen();
};
