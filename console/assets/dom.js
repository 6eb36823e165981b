// The page changes in place, so that a selection, a scroll or an open menu
// outlives each update. Text enters it only through setText.
"use strict";

const byId = (id) => document.getElementById(id);

function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// Gives parent one child for each item. Go sends an empty list as null.
function fill(parent, items, make, update) {
  items ??= [];
  while (parent.children.length > items.length) parent.lastElementChild.remove();
  items.forEach((item, i) => update(parent.children[i] ?? parent.appendChild(make()), item, i));
}

const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const dayOfYear = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

function formatTime(milliseconds) {
  const day = dayOfYear.format(milliseconds);
  return (day === dayOfYear.format() ? "" : `${day}, `) + timeOfDay.format(milliseconds);
}
