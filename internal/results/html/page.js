"use strict";
// Text from files reaches the page only through textContent and fillText.
const tip = document.getElementById("tip");

// describe returns the lines for a pointer's place on an element, or none.
function onHover(element, describe) {
  element.addEventListener("pointermove", (event) => {
    tip.textContent = describe(event).join("\n");
    tip.hidden = !tip.textContent;
    const beside = (at, size, room) => Math.max(0, at + 16 + size > room ? at - 16 - size : at + 16) + "px";
    tip.style.left = "0";
    tip.style.left = beside(event.clientX, tip.offsetWidth, document.documentElement.clientWidth);
    tip.style.top = beside(event.clientY, tip.offsetHeight, innerHeight);
  });
  element.addEventListener("pointerleave", () => { tip.hidden = true; });
}

function hoverChart(chart) {
  const dots = [...chart.querySelectorAll(".dot")];
  const highlight = (near) => dots.forEach((dot) => dot.classList.toggle("near", near.includes(dot)));
  onHover(chart, (event) => {
    const pointer = new DOMPoint(event.clientX, event.clientY).matrixTransform(chart.getScreenCTM().inverse());
    const distance = (dot) => Math.abs(dot.transform.baseVal[0].matrix.e - pointer.x);
    const nearest = dots.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    const near = dots.filter((dot) => dot.dataset.size === nearest.dataset.size);
    highlight(near);
    return [nearest.dataset.size, ...near.map((dot) => dot.dataset.tip)];
  });
  chart.addEventListener("pointerleave", () => highlight([]));
}

const failed = -1, levels = 64, maxLabelledHosts = 40, font = "12px system-ui, sans-serif";

// readCells unpacks heatmap.go's rows into a map for each host.
function readCells(rows) {
  return rows.map((row) => {
    const cells = new Map();
    for (let i = 0, b = 0; i < row.length; i += 2) cells.set(b += row[i], row[i + 1]);
    return cells;
  });
}

function palette() {
  const style = getComputedStyle(document.documentElement), colour = (name) => style.getPropertyValue(name).trim();
  const stops = colour("--ramp").split(/\s+/).map((hex) => [1, 3, 5].map((i) => parseInt(hex.slice(i, i + 2), 16)));
  const ramp = Array.from({ length: levels }, (_, level) => {
    const place = level / (levels - 1) * (stops.length - 1), i = Math.min(Math.floor(place), stops.length - 2);
    const [r, g, b] = stops[i].map((from, k) => Math.round(from + (stops[i + 1][k] - from) * (place - i)));
    return { fill: `rgb(${r},${g},${b})`, text: 0.3 * r + 0.59 * g + 0.11 * b > 135 ? "#000" : "#fff" };
  });
  return { ramp, ink: colour("--ink"), page: colour("--page"), blank: colour("--panel") };
}

class HeatMap {
  constructor(canvas) {
    const data = JSON.parse(canvas.nextElementSibling.textContent);
    Object.assign(this, { canvas, pen: canvas.getContext("2d"), hosts: data.hosts, cells: readCells(data.rows), most: 0 });
    this.groups = data.groups.length > 1 ? data.groups : [];
    this.switches = data.groups.flatMap((group) => Array(group.hosts).fill(group.name));
    this.sparse = this.cells.reduce((sum, row) => sum + row.size, 0) < this.hosts.length ** 2 / 16;
    for (const row of this.cells) for (const value of row.values()) this.most = Math.max(this.most, value);
    onHover(canvas, (event) => this.describe(event));
    addEventListener("resize", () => this.draw());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
    this.draw();
  }

  describe(event) {
    const box = this.canvas.getBoundingClientRect(), index = (at) => Math.floor((at - this.margin) / this.cell);
    let a = index(event.clientY - box.top), b = index(event.clientX - box.left);
    if (!(a in this.hosts && b in this.hosts)) return [];
    if (!this.cells[a].has(b) && this.cells[b].has(a)) [a, b] = [b, a];
    const value = this.cells[a].get(b);
    const name = (i) => this.hosts[i] + (this.switches[i] && ` (${this.switches[i]})`);
    return [`${name(a)} → ${name(b)}`, value === undefined ? "not measured" : value === failed ? "failed" : `${value} GB/s`];
  }

  draw() {
    const { canvas, pen, hosts } = this, colours = palette(), keyHeight = 46, ratio = devicePixelRatio;
    const bySwitch = this.groups.length > 0, byHost = !bySwitch || hosts.length <= maxLabelledHosts;
    pen.font = font;
    const hostLabels = this.layOut(byHost ? hosts.map((name) => ({ name, hosts: 1 })) : []), switchLabels = this.layOut(this.groups);
    this.margin = hostLabels.width + switchLabels.width;
    const fit = Math.min(56, Math.max(canvas.parentElement.clientWidth - this.margin - 6, 100) / hosts.length) * ratio;
    this.cell = (fit >= (this.sparse ? 4 : 1) ? Math.floor(fit) : fit) / ratio; // whole pixels, or a full map would be striped
    const side = this.margin + this.cell * hosts.length, width = Math.max(side + 6, this.margin + 200);
    Object.assign(canvas, { width: width * ratio, height: (side + keyHeight) * ratio });
    canvas.style.width = width + "px";
    pen.scale(ratio, ratio);
    Object.assign(pen, { font, textBaseline: "middle", fillStyle: colours.blank });
    pen.fillRect(this.margin, this.margin, side - this.margin, side - this.margin);
    this.drawCells(colours);
    this.drawRules(switchLabels.labels, byHost ? 0 : this.margin - 4, side, colours);
    this.drawLabels(hostLabels.labels, this.margin, colours);
    pen.font = "600 " + font;
    this.drawLabels(switchLabels.labels, switchLabels.width, colours);
    pen.font = font;
    this.drawKey(side + 12, colours);
  }

  // The slowest go last, so that they stay visible where cells are smaller than a pixel.
  drawCells(colours) {
    const { pen, cell, margin } = this, byLevel = Array.from({ length: levels + 1 }, () => []);
    this.cells.forEach((row, a) => row.forEach((value, b) => {
      const places = byLevel[value === failed ? 0 : 1 + Math.round((levels - 1) * (value / (this.most || 1)))];
      places.push(a, b, value);
      if (!this.cells[b].has(a)) places.push(b, a, value);
    }));
    const size = Math.max(cell - (cell > 8 ? 1 : 0), this.sparse ? 3 : 1 / devicePixelRatio), inset = Math.min(0, (cell - size) / 2);
    Object.assign(pen, { textAlign: "center", strokeStyle: colours.page, lineWidth: 1.5 });
    for (let level = levels; level >= 0; level--) {
      const places = byLevel[level], colour = colours.ramp[level - 1] ?? { fill: colours.ink };
      const each = (paint) => { for (let i = 0; i < places.length; i += 3) paint(margin + inset + places[i + 1] * cell, margin + inset + places[i] * cell, places[i + 2]); };
      pen.fillStyle = colour.fill;
      each((x, y) => pen.fillRect(x, y, size, size));
      if (level === 0 && cell >= 6) {
        each((x, y) => pen.stroke(new Path2D(`M${x} ${y}l${size} ${size}m0 ${-size}l${-size} ${size}`)));
      } else if (level > 0 && cell >= 36) {
        pen.fillStyle = colour.text;
        each((x, y, value) => pen.fillText(Number(value.toPrecision(3)), x + size / 2, y + size / 2, size - 2));
      }
    }
  }

  // layOut returns a label for each run of hosts, and the width that they need.
  layOut(runs) {
    let first = 0, width = 0;
    const labels = runs.map(({ name, hosts }) => {
      const text = name.length > 20 ? "…" + name.slice(-19) : name;
      width = Math.max(width, Math.ceil(this.pen.measureText(text).width * (runs === this.groups ? 1.2 : 1)) + 8); // bold is wider
      first += hosts;
      return { text, first: first - hosts, hosts };
    });
    return { labels, width };
  }

  drawRules(labels, from, to, colours) {
    const { pen, cell, margin } = this;
    Object.assign(pen, { fillStyle: colours.ink, globalAlpha: labels.length > 12 ? 0.25 : 0.9 });
    for (const { first } of labels.slice(1)) {
      const at = Math.round(margin + first * cell) - 1;
      pen.fillRect(from, at, to - from, 1);
      pen.fillRect(at, from, 1, to - from);
    }
    pen.globalAlpha = 1;
  }

  // drawLabels ends the labels at edge, and leaves out those that would overlap.
  drawLabels(labels, edge, colours) {
    const { pen, cell, margin } = this;
    let previous = -Infinity;
    pen.fillStyle = colours.ink;
    for (const { text, first, hosts } of labels) {
      const middle = margin + (first + hosts / 2) * cell;
      if (middle - previous < 15) continue;
      previous = middle;
      pen.textAlign = "right";
      pen.fillText(text, edge - 5, middle);
      pen.save();
      pen.translate(middle, edge - 5);
      pen.rotate(-Math.PI / 2);
      pen.textAlign = "left";
      pen.fillText(text, 0, 0);
      pen.restore();
    }
  }

  drawKey(y, colours) {
    const { pen, margin } = this, step = 3;
    colours.ramp.forEach((colour, level) => {
      pen.fillStyle = colour.fill;
      pen.fillRect(margin + level * step, y, step, 12);
    });
    Object.assign(pen, { fillStyle: colours.ink, textAlign: "left" });
    pen.fillText("0", margin, y + 23);
    pen.textAlign = "right";
    pen.fillText(`${Number(this.most.toPrecision(4))} GB/s`, margin + levels * step, y + 23);
  }
}

document.querySelectorAll(".chart").forEach(hoverChart);
document.querySelectorAll("svg.cells, .graph").forEach((picture) => onHover(picture, (event) => [event.target.closest("[data-tip]")?.dataset.tip ?? ""]));
document.querySelectorAll(".heat").forEach((canvas) => new HeatMap(canvas));
