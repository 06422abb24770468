// Reads a finished page. It runs in the world of drive.js, where no builtin is the page's.
() => {
  // A form's fields hide the form's own properties, in every world.
  const getter = (type, name) => {
    const get = Object.getOwnPropertyDescriptor(type.prototype, name).get;
    return (node) => get.call(node);
  };
  const innerText = getter(HTMLElement, "innerText");
  const textContent = getter(Node, "textContent");
  const childNodes = getter(Node, "childNodes");
  const parentNode = getter(Node, "parentNode");
  const shadowRoot = getter(Element, "shadowRoot");
  const select = (root, selector) =>
    (root instanceof Element ? Element.prototype : root).querySelectorAll.call(root, selector);
  const tidy = (text, size) => text.slice(0, 20 * size).replace(/\s+/g, " ").trim().slice(0, size);

  // innerText knows what is visible but not shadow roots, so only the way to those is walked.
  const textOf = (top, roots, room) => {
    const walked = new Set();
    for (const root of roots.slice(1))
      for (let node of [root.host, ...select(root, "slot")])
        for (; node && !walked.has(node); node = parentNode(node)) walked.add(node);
    const parts = [];
    const stack = [top];
    while (stack.length && room > 0) {
      const node = stack.pop();
      let part = "";
      if (typeof node === "string") part = node;
      else if (node instanceof Text) part = node.data.replace(/\s+/g, " ");
      else if (node instanceof Element) {
        const { display } = getComputedStyle(node);
        if (display === "none") continue;
        const gap = /^(inline|contents|ruby)/.test(display) ? "" : "\n";
        if (node instanceof HTMLBRElement) part = "\n";
        else if (walked.has(node) || display === "contents" || !(node instanceof HTMLElement)) {
          if (node instanceof SVGStyleElement || node instanceof SVGScriptElement) continue;
          const given = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
          const children = given.length ? given : childNodes(shadowRoot(node) ?? node);
          stack.push(gap);
          for (let index = children.length; index--; ) stack.push(children[index]);
          part = gap;
        } else if (Element.prototype.checkVisibility.call(node)) part = gap + innerText(node) + gap;
      }
      parts.push(part.slice(0, room));
      room -= part.length;
    }
    const text = parts.join("");
    return walked.size ? text.replace(/^ +$/gm, "").replace(/\n{3,}/g, "\n\n") : text;
  };

  // A closed <details> has no text, nor has `content-visibility: auto` unless it is selected.
  const unfolded = (top, read) => {
    const hasDetails = document.querySelector("details") !== null;
    if (hasDetails) {
      const sheet = new CSSStyleSheet();
      sheet.replaceSync("::details-content { content-visibility: visible }");
      document.adoptedStyleSheets.push(sheet);
    }
    getSelection()?.selectAllChildren(top);
    const text = read();
    getSelection()?.removeAllRanges();
    if (hasDetails) document.adoptedStyleSheets.pop();
    return text;
  };

  const anchorText = (link) =>
    tidy(textContent(link), 300) ||
    tidy(link.getAttribute("aria-label") ?? link.querySelector("img")?.alt ?? "", 300);

  globalThis.read = (maxText, maxLinks, maxLinkText) => {
    const roots = [];
    eachRoot((root) => roots.push(root));
    const page = { links: [], files: [], srcsets: [], hasMoreLinks: false };
    const keep = (list, ...values) => {
      maxLinkText -= values.join("").length;
      if (--maxLinks < 0 || maxLinkText < 0) page.hasMoreLinks = true;
      else list.push(values);
    };
    const keepLink = (link) => {
      const href = link instanceof SVGAElement ? link.href.baseVal : link.getAttribute("href");
      const url = link instanceof SVGAElement ? URL.parse(href, document.baseURI)?.href : link.href;
      if (href !== null && /^(https?|ftp):/.test(url)) keep(page.links, url, anchorText(link));
    };
    for (const root of [...roots, ...departed]) {
      if (root instanceof HTMLAnchorElement) keepLink(root);
      for (const link of select(root, "a[*|href], area[href]")) keepLink(link);
      for (const media of select(root, "video, audio, source, track"))
        for (const url of [media.src, media.poster])
          if (/^https?:/.test(url)) keep(page.files, url);
      for (const file of select(root, "embed, object, link[rel*=icon i], link[rel=manifest i]")) {
        const url = file.src ?? file.data ?? file.href;
        if (/^https?:/.test(url)) keep(page.files, url);
      }
      for (const image of select(root, "img[srcset], source[srcset]")) {
        const srcset = image.getAttribute("srcset");
        if (srcset.length < 20000) keep(page.srcsets, srcset);
        if (/^https?:/.test(image.src)) keep(page.files, image.src);
      }
    }
    const top = document.body ?? document.documentElement;
    const isShown = top && innerWidth > 1 && innerHeight > 1;
    const text = isShown ? unfolded(top, () => textOf(top, roots, maxText)) : "";
    const facts = { url: location.href, base: document.baseURI, title: tidy(document.title, 1000) };
    for (const name in facts) facts[name] = facts[name].slice(0, 10000);
    // As one string it crosses to Python several times as fast.
    return JSON.stringify({ ...page, ...facts, text, refused: refused.splice(0) }, (_, value) =>
      typeof value === "string" ? value.toWellFormed() : value,
    );
  };
};
