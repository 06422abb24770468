// Runs before a page's own scripts, in their world, and tells what the page is waiting for.
// A page can fool this, but only about when it has finished loading. See read.js for the rest.
(channel) => {
  const { setTimeout, clearTimeout, CustomEvent, EventTarget } = window;
  const { addEventListener, dispatchEvent } = EventTarget.prototype;
  const { apply, construct } = Reflect;
  const { stringify } = JSON;
  const realNow = performance.now.bind(performance);
  const state = {
    watchesMouse: false,
    watchesScroll: false,
    scrollPoll: 0,
    hasWorkers: false,
    jobs: 0,
    framesAsked: 0,
  };
  const factNames = Object.keys(state);

  // A proxy keeps the name, the length and the look of what it wraps.
  const wrap = (owner, name, call) => {
    if (typeof owner?.[name] === "function") owner[name] = new Proxy(owner[name], { apply: call });
  };
  const wrapProperty = (owner, name, calls) => {
    const property = Object.getOwnPropertyDescriptor(owner, name);
    for (const part in calls) wrap(property, part, calls[part]);
    Object.defineProperty(owner, name, property);
  };
  const wrapClass = (name, traps) => {
    if (window[name]) window[name] = window[name].prototype.constructor = new Proxy(window[name], traps);
  };
  const noteNew = (name, fact) =>
    wrapClass(name, {
      construct: (target, args, as) => ((state[fact] = true), construct(target, args, as)),
    });

  // The page's clock stands still while we hold a request back, so that our politeness cannot trip
  // its time-outs. Each look moves it by up to a millisecond, so a loop that watches it still ends.
  let isHeld = false;
  let lost = 0;
  let lastLook = 0;
  const now = () => {
    const real = realNow();
    if (isHeld && real > lastLook + 1) lost += real - lastLook - 1;
    lastLook = real;
    return real - lost;
  };
  const realDate = Date.now;
  const date = () => (isHeld && now(), lost ? Math.round(realDate() - lost) : realDate());
  wrap(Date, "now", date);
  wrapClass("Date", {
    construct: (target, args, as) => construct(target, args.length ? args : [date()], as),
  });
  // The browser keeps this time-out by its own clock, so it is never told of it.
  const timeouts = new WeakMap();
  wrapProperty(XMLHttpRequest.prototype, "timeout", {
    get: (native, self) => timeouts.get(self) ?? 0,
    set: (native, self, [delay]) => void timeouts.set(self, delay >>> 0),
  });

  const SHORT = 250; // shorter timers drive drawing, and are not held
  let timersSet = 0;
  let repeating = null; // the delay of the callback that is running, if it has run before
  const run = (delay, callback, args) => {
    repeating = delay;
    try {
      apply(callback, window, args);
    } finally {
      repeating = null;
    }
  };
  const timers = new Map();
  const runs = new Map(); // how often each callback has run, known by its source

  const start = (repeats) => (native, self, [callback, wait, ...args]) => {
    const delay = Math.max(wait | 0, 0);
    if (typeof callback !== "function") {
      const source = callback;
      callback = () => apply(setTimeout, window, [source]);
    }
    const timer = { callback, delay, due: now() + delay, number: ++timersSet };
    const fire = () => {
      const left = timer.due - now();
      if (delay >= SHORT && left > 20) {
        if (!repeats) timer.again = apply(setTimeout, window, [fire, Math.max(left, 100)]);
        return;
      }
      if (repeats) timer.due = now() + delay;
      else timers.delete(id);
      const before = runs.get(nameOf(timer)) ?? 0;
      if (runs.size < 10000) runs.set(nameOf(timer), before + 1);
      run(before > 1 ? delay : null, callback, args);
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
  // A busy machine is late with its frames. An inner frame that is hidden may never get one.
  const isTop = window === top;
  const { requestAnimationFrame } = window;
  for (const name of ["AnimationFrame", "IdleCallback"]) {
    const awaited = { __proto__: null };
    const settle = (id) => awaited[id] && (delete awaited[id], done());
    wrap(window, `request${name}`, (native, self, [callback, ...rest]) => {
      if (typeof callback !== "function") return apply(native, window, [callback, ...rest]);
      const isLoop = ++state.framesAsked > 10;
      const call = (...args) => (settle(id), run(isLoop ? 0 : null, callback, args));
      const id = apply(native, window, [call, ...rest]);
      if (isTop && !isLoop) (awaited[id] = true), state.jobs++;
      return id;
    });
    wrap(window, `cancel${name}`, (native, self, args) => {
      settle(args[0]);
      return apply(native, window, args);
    });
  }
  // An observer hears of its elements with the next frame.
  let awaitsFrame = false;
  wrap(window.IntersectionObserver?.prototype, "observe", (native, self, args) => {
    if (isTop && !awaitsFrame) {
      awaitsFrame = true;
      state.jobs++;
      apply(requestAnimationFrame, window, [() => ((awaitsFrame = false), done())]);
    }
    return apply(native, self, args);
  });
  let watchesAnimations = false;
  wrap(Element.prototype, "animate", (native, self, args) => {
    watchesAnimations = true;
    return apply(native, self, args);
  });
  const { getAnimations } = Document.prototype;
  const endsSoon = ({ playState, effect, currentTime }) =>
    playState === "running" && effect.getComputedTiming().endTime - currentTime < 3000;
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
    if (args[0] === "mousemove" || args[0] === "mouseover")
      state.watchesMouse ||= (self ?? window) === window || self === document;
    if (args[0] === "animationend" || args[0] === "transitionend") watchesAnimations = true;
    return apply(native, self ?? window, args);
  });
  for (const owner of [window, Document.prototype, HTMLElement.prototype])
    wrapProperty(owner, "onscroll", {
      set: (native, self, args) => ((state.watchesScroll = true), apply(native, self, args)),
    });
  // A page may have no listener, and look at the position again and again.
  const looking = (native, self, args) => {
    if (repeating !== null && repeating <= 1000) {
      state.watchesScroll = true;
      state.scrollPoll = Math.max(state.scrollPoll, repeating / 1000);
    }
    return apply(native, self, args);
  };
  wrap(Element.prototype, "getBoundingClientRect", looking);
  wrapProperty(Element.prototype, "scrollTop", { get: looking });
  for (const name of ["scrollY", "pageYOffset"]) wrapProperty(window, name, { get: looking });

  // Sending a form stops the parser even if it is refused, so drive.js is asked first.
  wrap(HTMLFormElement.prototype, "submit", (native, self, args) => {
    const asking = new CustomEvent(`${channel}-submit`, { cancelable: true, composed: true });
    if (apply(dispatchEvent, self, [asking])) apply(native, self, args);
  });

  // A reader sees what is in a closed shadow root too.
  wrap(Element.prototype, "attachShadow", (native, self, [options]) =>
    apply(native, self, [{ ...options, mode: "open" }]),
  );
  // Going back would unload the page, and that cannot be cancelled.
  for (const name of ["back", "forward", "go"]) wrap(History.prototype, name, () => {});

  const answer = ({ detail: holding }) => {
    const time = now();
    isHeld = holding;
    let list = "";
    let count = 0;
    timers.forEach((timer) => {
      if (timer.delay > 10000 || ++count > 200) return;
      const left = Math.max(timer.due - time, 0) / 1000;
      list += `,[${left},${timer.delay / 1000},${runs.get(nameOf(timer)) ?? 0},${timer.number}]`;
    });
    const isAnimated = watchesAnimations && apply(getAnimations, document, []).some(endsSoon);
    const isStill = !(timers.size || state.hasWorkers || state.jobs || state.framesAsked > 10);
    let facts = `"isAnimated":${!!isAnimated},"isStill":${isStill},`;
    for (const name of factNames) facts += `"${name}":${stringify(state[name])},`;
    const detail = `{${facts}"timers":[${list.slice(1)}]}`;
    apply(dispatchEvent, window, [new CustomEvent(`${channel}-answer`, { detail })]);
  };
  // document.open() removes every listener.
  const listen = () => apply(addEventListener, window, [channel, answer]);
  listen();
};
