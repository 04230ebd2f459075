// Helpers for the document. Text only ever goes in as text, never as markup.

export const $ = (id) => document.getElementById(id);

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

const COLOURS = ["#ffd24a", "#5fd4f4", "#ff9bd2", "#8fe388", "#ffa65c", "#b9a5ff", "#5fe3c8", "#e3ee6b"];

export const colourOf = (id) => COLOURS[id % COLOURS.length];

// Keeps one child for each item, by its key, so that focus and presses outlast an update.
export function setChildren(parent, template, items, keyOf, update) {
  const unused = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  items.forEach((item, index) => {
    const key = String(keyOf(item, index));
    const child = unused.get(key) ?? parent.appendChild($(template).content.firstElementChild.cloneNode(true));
    unused.delete(key);
    child.dataset.key = key;
    update(child, item, index);
  });
  unused.forEach((child) => child.remove());
}
