// Keeps the page current by changing only what differs, so that scroll, focus and a selection stay.
"use strict";

const byId = (id) => document.getElementById(id);

function keyOf(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  return `${node.nodeName} ${node.id || node.dataset.key || node.classList[0] || ""}`;
}

// Only the middle is replaced, which leaves a selection in the rest of the text alone.
function patchText(node, text) {
  const old = node.data, most = Math.min(old.length, text.length);
  let head = 0, tail = 0;
  while (head < most && old[head] === text[head]) head++;
  while (tail < most - head && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  node.replaceData(head, old.length - head - tail, text.slice(head, text.length - tail));
}

function patch(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) return patchText(node, fresh.data);
  // These two are the reader's.
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open" && name !== "data-done") node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  const spare = Map.groupBy(node.childNodes, keyOf);
  const children = [...fresh.childNodes].map((child) => {
    const kept = spare.get(keyOf(child))?.shift();
    if (kept) patch(kept, child);
    return kept ?? child;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  arrange(node, children);
}

// A node that is moved loses focus and selection, so the others move around the one that has them.
function arrange(parent, children) {
  if (children.every((child, i) => parent.childNodes[i] === child)) return;
  const held = [document.activeElement, getSelection().anchorNode];
  const fixed = children.findIndex((child) => held.some((node) => child.contains(node)));
  let next = parent.firstChild;
  children.forEach((child, i) => {
    if (child === next || i === fixed) next = child.nextSibling;
    else parent.insertBefore(child, next);
  });
}

function filter() {
  if (!byId("filter")?.matches(":not([data-search])")) return;
  const typed = byId("filter").value.toLowerCase(), run = typed.match(/\brun +#?(\d+)\b/);
  const words = typed.replace(run?.[0] ?? "", "").split(/\s+/);
  const rows = [...byId("filter").closest("section, main").querySelectorAll("[data-filter]")];
  for (const row of rows) {
    row.hidden = (run && row.dataset.key !== run[1]) || !words.every((word) => row.textContent.toLowerCase().includes(word));
  }
  if (byId("no-match")) byId("no-match").hidden = rows.some((row) => !row.hidden);
}

// A page holds only the latest events, so the servers search them. The words go into the address, once the typing pauses.
let typing;

function search(words) {
  clearTimeout(typing);
  typing = setTimeout(() => {
    const address = new URL(location.href);
    address.searchParams.set("search", words);
    history.replaceState(null, "", address);
    refresh();
  }, 200);
}

function inWords(milliseconds) {
  const seconds = Math.round(milliseconds / 1000);
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

let answered = Date.now();

async function refresh() {
  try {
    const asked = location.href, reply = await fetch(asked, { signal: AbortSignal.timeout(5000) });
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (fresh.body.dataset.instance !== document.body.dataset.instance) throw new Error("another program has the port");
    if (asked !== location.href) return;
    document.title = fresh.title;
    patch(document.body, fresh.body);
    filter();
    answered = Date.now();
  } catch {
    document.title = document.title.replace(/^(Stale · )?/, "Stale · ");
    document.body.classList.add("stale");
    byId("notice").hidden = true;
    byId("gone").hidden = false;
    byId("gone-age").textContent = inWords(Date.now() - answered + Number(document.body.dataset.age));
    if (byId("answer")?.matches(":not(.idle)")) {
      byId("answer").textContent = "Not known";
      byId("answer").className = "mark idle";
      byId("answer").parentNode.parentNode.className = "verdict idle";
      byId("answer").nextElementSibling.textContent = "";
    }
  }
}

// A tab that nobody sees asks nothing, and catches up as soon as it is seen.
async function keepCurrent() {
  for (;;) {
    await new Promise((wake) => {
      document.onvisibilitychange = wake;
      setTimeout(wake, Number(document.body.dataset.refresh));
    });
    if (!document.hidden) await refresh();
  }
}

async function copy(button) {
  const code = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.dataset.done = byId("said").textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(code);
    button.dataset.done = byId("said").textContent = "Selected";
  }
  setTimeout(() => delete button.dataset.done, 2000);
}

document.addEventListener("input", ({ target }) => (target.matches("[data-search]") ? search(target.value) : filter()));
document.addEventListener("click", ({ target }) => target.matches(".copy") && copy(target));
keepCurrent();
