// Copy buttons, and keeping a live page up to date. Every page can be read without this.
"use strict";

const POLL_MS = 1000;

function showCopyButtons(root) {
  for (const button of root.querySelectorAll("[data-copy]")) button.hidden = false;
}

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const text = target.previousElementSibling;
  try {
    await navigator.clipboard.writeText(text.textContent);
    target.textContent = "Copied";
  } catch {
    // Only secure pages have a clipboard.
    getSelection().selectAllChildren(text);
    target.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (target.textContent = "Copy"), 1500);
});

// Changes only what differs, so that focus, selection, scrolling and open details stay.
function patch(node, fresh) {
  if (node.nodeName !== fresh.nodeName) return node.replaceWith(fresh);
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  const [children, freshChildren] = [[...node.childNodes], [...fresh.childNodes]];
  children.slice(freshChildren.length).forEach((child) => child.remove());
  freshChildren.forEach((child, at) => (children[at] ? patch(children[at], child) : node.append(child)));
}

function follow(main) {
  if (!main.hasAttribute("data-live")) return;
  setTimeout(() => {
    if (document.hidden) return follow(main);
    // Unlike fetch, this parses the answer itself, so no text is ever handed to the page as HTML.
    const request = new XMLHttpRequest();
    request.open("GET", location.href);
    request.responseType = "document";
    request.timeout = 30 * POLL_MS;
    request.onloadend = () => {
      const fresh = request.status < 429 && request.response?.querySelector("main");
      document.body.classList.toggle("is-stale", !fresh);
      if (fresh) {
        showCopyButtons(fresh);
        patch(main, fresh);
        document.title = request.response.title;
      }
      follow(main);
    };
    request.send();
  }, POLL_MS);
}

showCopyButtons(document);
follow(document.querySelector("main"));
