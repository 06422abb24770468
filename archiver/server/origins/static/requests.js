// Sends what a page or a worker asks for to the origin that serves it.

const WORKER_MARK = /[?&]__archiver_worker=[^&#]*/;

function redirectRequests(scope, shift) {
  const unchecked = (options) => (options?.integrity ? { ...options, integrity: "" } : options);
  const target = (input) => (input instanceof scope.Request ? input : served(input));
  changeMethod(scope, "fetch", (call, [input, options]) => call(target(input), unchecked(options)));
  changeConstructor(scope, "Request", (input, options) => [target(input), unchecked(options)]);
  changeConstructor(scope, "EventSource", (url, ...rest) => [served(url), ...rest]);
  changeConstructor(scope, "FontFace", (family, source, ...rest) => [
    family,
    typeof source === "string" ? servedCss(source) : source,
    ...rest,
  ]);
  changeArgument(scope.XMLHttpRequest?.prototype, "open", 1, served);
  changeArgument(scope.Navigator?.prototype, "sendBeacon", 0, served);
  changeArgument(scope.Worklet?.prototype, "addModule", 0, served);
  changeMethod(scope, "importScripts", (call, urls) => call(...urls.map(served)));

  // Most archived headers would act on the browser, so they are sent under other names.
  const orArchived = (call, [name]) => call(name) ?? call(`x-archive-orig-${name}`);
  changeMethod(scope.Headers.prototype, "get", orArchived);
  changeMethod(scope.XMLHttpRequest?.prototype, "getResponseHeader", orArchived);
  changeMethod(scope.XMLHttpRequest?.prototype, "getAllResponseHeaders", (call) =>
    call().replace(/^x-archive-orig-/gm, ""),
  );

  // The server refuses service workers. A page that finds none mostly does without.
  delete scope.Navigator?.prototype.serviceWorker;
  for (const name of ["RTCPeerConnection", "webkitRTCPeerConnection"]) delete scope[name];
  prepareWorkers(scope, shift);
}

// A worker must load our script first. For a file, the server adds that line when it is marked.
function prepareWorkers(scope, shift) {
  const blobs = new Map();
  const createURL = scope.URL.createObjectURL;
  changeMethod(scope.URL, "createObjectURL", (call, [blob]) => {
    const url = call(blob);
    blobs.set(url, blob);
    return url;
  });
  changeMethod(scope.URL, "revokeObjectURL", (call, [url]) => {
    blobs.delete(url);
    call(url);
  });

  const prepared = (value, options) => {
    const url = new NativeURL(served(value), scope.document?.baseURI ?? scope.location.href);
    const kind = options?.type === "module" ? "module" : "classic";
    if (blobs.has(url.href)) {
      const ours = JSON.stringify(`${ownOrigin}${OWN}worker.js?shift=${shift}`);
      const first = kind === "module" ? `import ${ours};` : `importScripts(${ours});`;
      return createURL(new Blob([first, blobs.get(url.href)], { type: "text/javascript" }));
    }
    if (isServed(url)) url.search += `${url.search ? "&" : "?"}__archiver_worker=${kind},${shift}`;
    return url.href;
  };
  changeConstructor(scope, "Worker", (url, options) => [prepared(url, options), options]);
  // Pages share a worker only if they give the same URL, so it cannot hold one page's clock.
  changeConstructor(scope, "SharedWorker", (url, options) => [
    blobs.has(String(url)) ? url : prepared(url, options).replace(/(_worker=\w+),-?\d+/, "$1,"),
    options,
  ]);
}
