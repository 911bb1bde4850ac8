"use strict";

const grouped = new Intl.NumberFormat("en").format;
const byId = (id) => document.getElementById(id);

// Strings among the children become text nodes: nothing on a page is parsed as markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// A chart with its title above it, and its legend of [class, words] below.
function chart(title, legend, ...drawings) {
  const keys = legend.map(([name, words]) => element("span", "", element("i", name), words));
  return element("figure", "", element("figcaption", "", title), ...drawings, element("p", "legend", ...keys));
}
