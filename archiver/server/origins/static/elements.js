// Changes the URLs that scripts put into elements and styles, as rewrite.py does in a file.

const URL_ATTRIBUTES = ["href", "src", "poster", "background", "data", "action", "formaction"];
const URL_PROPERTIES = {
  href: ["Anchor", "Area", "Base", "Link"],
  src: ["Image", "Script", "IFrame", "Frame", "Embed", "Source", "Track", "Media", "Input"],
  srcset: ["Image", "Source"],
  imageSrcset: ["Link"],
  poster: ["Video"],
  data: ["Object"],
  action: ["Form"],
  formAction: ["Button", "Input"],
  background: ["Body"],
  srcdoc: ["IFrame"],
  rel: ["Link"],
  integrity: ["Link", "Script"],
  type: ["Embed", "Object"],
};
const { getAttribute } = Element.prototype;
const PLUGINS = ["embed", "object"];
const PDF_FILE = /^[^?#]*\.pdf([?#]|$)/i;
const TAG = /<([a-z][^\s/<>]*)((?:"[^"]*"|'[^']*'|[^'"<>])*)>/.source;
const RAW_TEXT = /(<(script|style|textarea)\b[^<>]*>)([^]*?)(?=<\/\2|$)/.source;
const ATTRIBUTE = /(?<![^\s/"'])([^\s/="']+)(\s*=\s*)(?:"([^"]*)"|'([^']*)'|(\S+))/g;

function servedValue(tag, attribute, value) {
  const name = attribute.toLowerCase().replace("xlink:", "");
  if (name === "data" && tag !== "object") return value;
  if (tag.includes("-") && name !== "style") return value; // a custom element's are its own affair
  if (URL_ATTRIBUTES.includes(name)) return served(value);
  if (name.endsWith("srcset") && !name.startsWith("data-")) {
    return String(value).replace(/(^|\s|[wx],)((?:https?:)?\/\/[^/\s]+\/?)/gi, (all, gap, url) =>
      gap + served(url),
    );
  }
  if (name === "style") return servedCss(value);
  if (name === "srcdoc") return `<script src="${ownOrigin}${OWN}page.js"></script>${servedHtml(value)}`;
  if (name === "integrity") return "";
  if (name === "rel") return String(value).replace(/preconnect|dns-prefetch|prerender/gi, "");
  if (name === "type" && PLUGINS.includes(tag) && /pdf/i.test(value)) return "text/html";
  return value;
}

function servedHtml(value) {
  if (value === null || !/\/\/|integrity|pdf/i.test(value)) return value;
  const inTag = (all, tag, rest) => {
    const changed = rest.replace(ATTRIBUTE, (whole, name, equals, double, single, bare) => {
      if (name.toLowerCase() === "srcdoc") return whole; // it is escaped here; `sweep` gets it
      const old = double ?? single ?? bare;
      const now = servedValue(tag.toLowerCase(), name, old);
      const quote = single === undefined ? '"' : "'";
      return now === old ? whole : name + equals + quote + now + quote;
    });
    return `<${tag}${changed}>`;
  };
  const pieces = new RegExp(`${RAW_TEXT}|${TAG}`, "gi");
  return String(value).replace(pieces, (all, start, raw, content, tag, rest) => {
    if (!start) return inTag(all, tag, rest);
    const text = raw.toLowerCase() === "style" ? servedCss(content) : content;
    return start.replace(new RegExp(TAG, "i"), inTag) + text;
  });
}

function servedImportMap(text) {
  return String(text).replace(/"((?:https?:)?\/\/[^"]+)"/g, (all, url) => `"${served(url)}"`);
}

function servedContent(value, element) {
  if (element.localName === "style") return value && servedCss(value);
  if (element.localName === "script" && element.type === "importmap") return servedImportMap(value);
  return value;
}

function redirectElements(scope) {
  const { Element, CSSStyleSheet, CSSStyleDeclaration, Document } = scope;
  for (const [name, kinds] of Object.entries(URL_PROPERTIES)) {
    for (const kind of kinds) {
      changeProperty(scope[`HTML${kind}Element`]?.prototype, name, {
        set: (value, element) => servedValue(element.localName, name, value),
        get: ["Anchor", "Image"].includes(kind) && written,
      });
    }
  }
  changeMethod(Element.prototype, "getAttribute", (call, values, element) => {
    const value = call(...values);
    return value && (element.localName === "a" || element.localName === "img") ? written(value) : value;
  });
  for (const [method, index] of [["setAttribute", 1], ["setAttributeNS", 2]]) {
    changeMethod(Element.prototype, method, (call, values, element) => {
      if (values.length > index) {
        values[index] = servedValue(element.localName, String(values[index - 1]), values[index]);
      }
      return call(...values);
    });
  }
  changeConstructor(scope, "Audio", (...urls) => urls.map((url) => url && served(url)));

  const markup = (value, element) =>
    ["style", "script", "textarea"].includes(element.localName)
      ? servedContent(value, element)
      : servedHtml(value);
  for (const owner of [Element.prototype, scope.ShadowRoot.prototype]) {
    changeProperty(owner, "innerHTML", { set: markup });
    changeArgument(owner, "setHTMLUnsafe", 0, servedHtml);
  }
  changeProperty(Element.prototype, "outerHTML", { set: servedHtml });
  changeArgument(Element.prototype, "insertAdjacentHTML", 1, servedHtml);
  changeArgument(scope.Range.prototype, "createContextualFragment", 0, servedHtml);
  for (const name of ["write", "writeln"]) {
    changeMethod(Document.prototype, name, (call, parts) => call(servedHtml(parts.join(""))));
  }
  changeProperty(scope.Node.prototype, "textContent", { set: servedContent });
  for (const name of ["textContent", "text"]) {
    changeProperty(scope.HTMLScriptElement.prototype, name, { set: servedContent });
  }

  for (const name of ["insertRule", "replace", "replaceSync"]) {
    changeArgument(CSSStyleSheet.prototype, name, 0, servedCss);
  }
  changeArgument(CSSStyleSheet.prototype, "addRule", 1, servedCss);
  changeArgument(scope.CSSGroupingRule.prototype, "insertRule", 0, servedCss);
  changeArgument(CSSStyleDeclaration.prototype, "setProperty", 1, servedCss);
  changeProperty(CSSStyleDeclaration.prototype, "cssText", { set: (text) => text && servedCss(text) });
  watchElements(scope);
}

// Mends what came in some other way, such as `style.background = …` or from a DOMParser.
function watchElements(scope) {
  const names = [...URL_ATTRIBUTES, "srcset", "style"];
  const suspects = [...names.map((name) => `[${name}*="//"]`), "style", ...PLUGINS].join();

  function mend(element) {
    for (const name of names) {
      const value = getAttribute.call(element, name);
      if (!value?.includes("//")) continue;
      const now = servedValue(element.localName, name, value);
      if (now !== value) element.setAttribute(name, now);
    }
    if (element.localName === "style") {
      for (const text of element.childNodes) {
        if (text.data && servedCss(text.data) !== text.data) text.data = servedCss(text.data);
      }
    } else if (PLUGINS.includes(element.localName) && element.type !== "text/html") {
      if (/pdf/i.test(element.type) || PDF_FILE.test(element.src ?? element.data)) {
        element.type = "text/html";
        element.replaceWith(element.cloneNode(true));
      }
    }
  }

  function sweep(node) {
    if (node.matches?.(suspects)) mend(node);
    if (node.firstElementChild) node.querySelectorAll(suspects).forEach(mend);
  }

  const observer = new scope.MutationObserver((changes) => {
    for (const change of changes) {
      if (change.type === "attributes" || change.target.localName === "style") mend(change.target);
      else change.addedNodes.forEach(sweep);
    }
  });
  const watch = (root) => {
    observer.observe(root, { subtree: true, childList: true, attributeFilter: names });
    sweep(root);
    return root;
  };
  changeMethod(scope.Element.prototype, "attachShadow", (call, values) => watch(call(...values)));
  // The server has seen to what the parser adds, which would be much to watch.
  if (scope.document.readyState !== "loading") watch(scope.document);
  else scope.document.addEventListener("readystatechange", () => watch(scope.document), { once: true });
}
