// Pages a second, as a line.

import { show, svg } from "./dom.js";
import * as format from "./format.js";

const LEFT = 38,
  TOP = 10,
  BOTTOM = 22,
  RIGHT = 5;

// The least round step of which four reach the highest value.
function stepFor(highest) {
  const least = Math.max(highest, 2) / 4,
    power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

export function makeChart(box) {
  let rate = { values: [] },
    pointer = null;

  function draw() {
    const { clientWidth: width, clientHeight: height } = box;
    if (!width) return;
    // It shows the whole minutes that hold all that has happened.
    const first = rate.values.findIndex((value) => value > 0);
    const minutes = first < 0 ? 1 : Math.ceil((rate.values.length - first) / 60);
    const values = rate.values.slice(-60 * minutes),
      last = 60 * minutes - 1;
    const highest = Math.max(0, ...values),
      step = stepFor(highest),
      steps = Math.ceil(Math.max(highest, 2) / step);
    const x = (index) => +(LEFT + ((width - LEFT - RIGHT) * index) / last).toFixed(1);
    const y = (value) => +(TOP + (height - TOP - BOTTOM) * (1 - value / (steps * step))).toFixed(1);
    const parts = [];

    for (let value = 0; value <= steps * step; value += step) {
      parts.push(svg("line", { class: "rule", x1: LEFT, x2: x(last), y1: y(value), y2: y(value) }));
      const words = value >= 1000 ? `${value / 1000}k` : String(value);
      parts.push(svg("text", { x: LEFT - 8, y: y(value) + 4, "text-anchor": "end" }, words));
    }
    const marks = minutes === 1 ? 4 : minutes;
    for (let mark = 0; mark <= marks; mark++) {
      const ago = (60 * minutes * (marks - mark)) / marks;
      const words = ago ? `${ago % 60 ? `${ago} s` : `${ago / 60} min`}${mark || width < 480 ? "" : " ago"}` : "now";
      const anchor = mark ? (ago ? "middle" : "end") : "start";
      parts.push(svg("text", { x: x((last * mark) / marks), y: height - 3, "text-anchor": anchor }, words));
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
      const at = Math.min(last, Math.max(known, pointed)),
        left = at > last / 2;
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
