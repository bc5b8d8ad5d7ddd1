// The elements that both views are built from. Text enters the page only as text nodes.

/** `element("p.note", "text", child)`. Children that are null or false are left out. */
export function element(description, ...children) {
  const [tag, ...classes] = description.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

/** An element that holds a user's own words, which may run from right to left. */
export function userText(description, ...children) {
  return Object.assign(element(description, ...children), { dir: "auto" });
}

function percent(share) {
  return share < 0.005 ? "<1%" : share > 0.995 ? ">99%" : `${Math.round(share * 100)}%`;
}

export function bar(share) {
  const node = element("span.bar");
  node.style.setProperty("--share", share);
  return node;
}

/** Gives null for a reader that was not trained to judge its answers. */
export function confidence(share) {
  return share == null ? null : element("p.confidence", bar(share), `${percent(share)} sure`);
}

/** The server's offsets count code points, whereas JavaScript counts an emoji as two. */
export function codePointSlicer(text) {
  const points = Array.from(text);
  return (start, end) => points.slice(start, end).join("");
}
