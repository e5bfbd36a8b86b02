// Draws pages a second as a line chart in SVG.

import { show, svg } from "./dom.js";
import * as format from "./format.js";

const LEFT = 38;
const TOP = 10;
const BOTTOM = 22;
const RIGHT = 5;

// Returns the smallest round step for the grid with which four steps reach the highest value.
function stepFor(highest) {
  const least = Math.max(highest, 2) / 4;
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

export function makeChart(box) {
  let rate = { values: [] };
  let pointer = null;

  function draw() {
    const { clientWidth: width, clientHeight: height } = box;
    if (!width) return;
    // The time axis covers as few whole minutes as include every value above zero.
    const first = rate.values.findIndex((value) => value > 0);
    const minutes = first < 0 ? 1 : Math.ceil((rate.values.length - first) / 60);
    const values = rate.values.slice(-60 * minutes);
    const last = 60 * minutes - 1;
    const highest = Math.max(0, ...values);
    const step = stepFor(highest);
    const steps = Math.ceil(Math.max(highest, 2) / step);
    const x = (index) => +(LEFT + ((width - LEFT - RIGHT) * index) / last).toFixed(1);
    const y = (value) => +(TOP + (height - TOP - BOTTOM) * (1 - value / (steps * step))).toFixed(1);
    const parts = [];

    for (let value = 0; value <= steps * step; value += step) {
      parts.push(svg("line", { class: "rule", x1: LEFT, x2: x(last), y1: y(value), y2: y(value) }));
      const text = value >= 1000 ? `${value / 1000}k` : String(value);
      parts.push(svg("text", { x: LEFT - 8, y: y(value) + 4, "text-anchor": "end" }, text));
    }
    const marks = minutes === 1 ? 4 : minutes;
    for (let mark = 0; mark <= marks; mark++) {
      const ago = (60 * minutes * (marks - mark)) / marks;
      let text = ago % 60 ? `${ago} s` : `${ago / 60} min`;
      let anchor = "middle";
      if (mark === 0) {
        anchor = "start";
        if (width >= 480) text += " ago";
      } else if (ago === 0) {
        anchor = "end";
        text = "now";
      }
      parts.push(svg("text", { x: x((last * mark) / marks), y: height - 3, "text-anchor": anchor }, text));
    }

    const known = values.findIndex((value) => value !== null);
    if (known >= 0) {
      const line = values
        .slice(known)
        .map((value, index) => `${x(known + index)},${y(value)}`)
        .join(" ");
      parts.push(svg("polygon", { class: "area", points: `${x(known)},${y(0)} ${line} ${x(last)},${y(0)}` }));
      parts.push(svg("polyline", { class: "line", points: line }));
      const pointed = pointer === null ? last : Math.round(((pointer - LEFT) / (width - LEFT - RIGHT)) * last);
      const at = Math.min(last, Math.max(known, pointed));
      const left = at > last / 2;
      parts.push(svg("circle", { cx: x(at), cy: y(values[at]), r: 5 }));
      if (pointer !== null) {
        const place = { x: x(at) + (left ? -10 : 10), y: y(values[at]) - 9, "text-anchor": left ? "end" : "start" };
        const time = format.clock(Date.parse(rate.until) - 1000 * (last - at));
        parts.push(svg("text", { class: "reading", ...place }, `${format.rate(values[at])} a second at ${time}`));
      }
    }
    const label = `Pages a second over the last ${format.counted(minutes, "minute")}: at most ${format.rate(highest)}`;
    show(box, svg("svg", { role: "img", "aria-label": label }, parts));
  }

  function point(position) {
    pointer = position;
    draw();
  }

  box.addEventListener("pointermove", (event) => point(event.clientX - box.getBoundingClientRect().left));
  box.addEventListener("pointerleave", () => point(null));
  new ResizeObserver(draw).observe(box);
  return (latest) => {
    rate = latest;
    draw();
  };
}
