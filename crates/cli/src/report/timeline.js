// Draws the timeline. A frame costs a few searches for each pixel, however many records there are.
"use strict";

const AXIS_HEIGHT = 24;
const ROW_HEIGHT = 38;
const BAR_HEIGHT = 24;
const MARK_HEIGHT = 4;
const FONT = "12px system-ui, sans-serif";
const SHORTEST_VIEW = 20;
// Of a critical record's shares, the one that is joined to the next record.
const ON_THE_LINE = 2;

const element = (id) => document.getElementById(id);
const colour = (name) => getComputedStyle(document.body).getPropertyValue(name);
const [INK, FAINT, RULE, CRITICAL] = ["--ink", "--faint", "--rule", "--critical"].map(colour);

const { texts, tracks, opening } = JSON.parse(element("data").textContent);
const canvas = element("timeline");
const pen = canvas.getContext("2d");
const isHost = (track) => track.title.includes("host");
tracks.sort((a, b) => isHost(a) - isHost(b) || a.title.localeCompare(b.title, "en", { numeric: true }));
tracks.forEach(index);

pen.font = FONT;
const gutter = 16 + tracks.reduce((widest, track) => Math.max(widest, pen.measureText(track.title).width), 0);
const traceEnd = tracks.reduce((end, track) => Math.max(end, track.reach.at(-1)), SHORTEST_VIEW);
const view = { start: 0, length: traceEnd };
let width = 1;
let isDrawPending = false;

const xOf = (time) => gutter + ((time - view.start) / view.length) * width;
const timeOf = (x) => view.start + ((x - gutter) / width) * view.length;
const topOf = (row) => AXIS_HEIGHT + row * ROW_HEIGHT + 5;
const endOf = (track, record) => track.starts[record] + track.durations[record];

// Adds each record's start, the latest end so far, and running sums of busy and critical time.
function index(track) {
  const count = track.steps.length;
  track.starts = new Float64Array(count);
  track.reach = new Float64Array(count);
  track.busy = new Float64Array(count + 1);
  track.criticalTime = new Float64Array(count + 1);
  for (let i = 0, start = 0, reach = 0; i < count; i++) {
    track.starts[i] = start += track.steps[i];
    track.reach[i] = reach = Math.max(reach, start + track.durations[i]);
    track.busy[i + 1] = track.busy[i] + track.durations[i];
    track.criticalTime[i + 1] = track.criticalTime[i] + (track.critical[i] ? track.durations[i] : 0);
  }
}

function firstAtLeast(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

// Writes a time to the given precision, in the unit that suits `size`.
function formatTime(nanos, precision = nanos / 100, size = nanos) {
  const [scale, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([scale]) => size >= scale) ?? [1, "ns"];
  const decimals = Math.max(0, Math.ceil(Math.log10(scale / Math.max(precision, 1)) - 1e-9));
  return `${(nanos / scale).toFixed(decimals)} ${unit}`;
}

// Ticks count from the view's left edge, which keeps them short at any zoom.
function drawAxis(height) {
  const rough = (view.length * 110) / width;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(1, [1, 2, 5, 10].find((factor) => factor * power >= rough) * power);
  for (let offset = 0; offset < view.length; offset += step) {
    const x = Math.round(xOf(view.start + offset));
    pen.fillStyle = RULE;
    pen.fillRect(x, 0, 1, height);
    pen.fillStyle = FAINT;
    pen.fillText(`+${formatTime(offset, step, view.length)}`, x + 4, AXIS_HEIGHT / 2);
  }
}

// Draws a track, and collects the critical records that are wide enough to join by lines.
function drawTrack(track, top, joints) {
  const pixel = view.length / width;
  let i = firstAtLeast(track.reach, view.start);
  while (i < track.starts.length && track.starts[i] < view.start + view.length) {
    const left = Math.max(gutter, xOf(track.starts[i]));
    const right = Math.min(gutter + width, xOf(endOf(track, i)));
    if (track.durations[i] >= 2 * pixel) {
      if (right > left) drawRecord(track, i, left, right, top);
      if (track.critical[i] === ON_THE_LINE) joints.push({ track, i, left, right, top });
      i++;
      continue;
    }
    // Records that share a pixel become one sliver, shaded by how much of it they fill.
    const x = Math.floor(left);
    let next = Math.max(i + 1, firstAtLeast(track.starts, timeOf(x + 1)));
    if (track.durations[next - 1] >= 2 * pixel) next--;
    const sliver = Math.max(1, Math.min(2, right - x));
    const share = (sums) => Math.min(1, (sums[next] - sums[i]) / pixel);
    pen.globalAlpha = 0.3 + 0.7 * share(track.busy);
    pen.fillStyle = "#6f93c4";
    pen.fillRect(x, top, sliver, BAR_HEIGHT);
    if (share(track.criticalTime) > 0) {
      pen.globalAlpha = 0.3 + 0.7 * share(track.criticalTime);
      pen.fillStyle = CRITICAL;
      pen.fillRect(x, top + BAR_HEIGHT, sliver, MARK_HEIGHT);
    }
    pen.globalAlpha = 1;
    i = next;
  }
}

function drawRecord(track, i, left, right, top) {
  const length = Math.max(1, right - left - 1);
  // Hues avoid red, which marks the critical path.
  pen.fillStyle = `hsl(${40 + ((track.names[i] * 97) % 250)} 55% 78%)`;
  pen.fillRect(left, top, length, BAR_HEIGHT);
  if (track.critical[i]) {
    pen.fillStyle = CRITICAL;
    pen.fillRect(left, top + BAR_HEIGHT, length, MARK_HEIGHT);
  }
  if (length > 16) {
    pen.save();
    pen.beginPath();
    pen.rect(left, top, length - 1, BAR_HEIGHT);
    pen.clip();
    pen.fillStyle = INK;
    pen.fillText(texts[track.labels[i]], left + 2, top + BAR_HEIGHT / 2);
    pen.restore();
  }
}

function drawJoints(joints) {
  joints.sort((a, b) => a.left - b.left);
  pen.strokeStyle = CRITICAL;
  pen.setLineDash([3, 2]);
  pen.beginPath();
  const latest = new Map();
  for (const joint of joints) {
    const launch = joint.track.launches[joint.i];
    const before = latest.get(launch);
    if (before) {
      pen.moveTo(before.right, before.top + BAR_HEIGHT + MARK_HEIGHT / 2);
      pen.lineTo(joint.left, joint.top + BAR_HEIGHT + MARK_HEIGHT / 2);
    }
    latest.set(launch, joint);
  }
  pen.stroke();
}

function draw() {
  isDrawPending = false;
  const height = AXIS_HEIGHT + Math.max(1, tracks.length) * ROW_HEIGHT + 4;
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  width = Math.max(1, canvas.clientWidth - gutter);
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = FONT;
  pen.textBaseline = "middle";

  drawAxis(height);
  const joints = [];
  tracks.forEach((track, row) => {
    pen.fillStyle = INK;
    pen.fillText(track.title, 8, topOf(row) + BAR_HEIGHT / 2);
    drawTrack(track, topOf(row), joints);
  });
  drawJoints(joints);
  const from = formatTime(Math.max(0, view.start), view.length / 100);
  element("range").textContent = `${formatTime(view.length)} from ${from}`;
}

function show(start, length) {
  view.length = Math.min(Math.max(length, SHORTEST_VIEW), traceEnd * 1.5);
  view.start = Math.min(Math.max(start, -view.length / 2), traceEnd - view.length / 2);
  element("tip").hidden = true;
  if (!isDrawPending) requestAnimationFrame(draw);
  isDrawPending = true;
}

function zoom(factor, anchor = view.start + view.length / 2) {
  const length = Math.min(Math.max(view.length * factor, SHORTEST_VIEW), traceEnd * 1.5);
  show(anchor - ((anchor - view.start) * length) / view.length, length);
}

const move = (share) => show(view.start + share * view.length, view.length);
const showRange = ([start, end]) => show(start, (end - start) * 1.01);

function describe(event) {
  const tip = element("tip");
  const track = tracks[Math.floor((event.offsetY - AXIS_HEIGHT) / ROW_HEIGHT)];
  const i = track ? firstAtLeast(track.starts, timeOf(event.offsetX + 1)) - 1 : -1;
  tip.hidden = event.offsetX < gutter || i < 0 || endOf(track, i) < timeOf(event.offsetX - 2);
  if (tip.hidden) return;
  const [name, label] = [texts[track.names[i]], texts[track.labels[i]]];
  tip.textContent = [
    label === name ? name : `${label} (${name})`,
    `${formatTime(track.durations[i])} from ${formatTime(track.starts[i], 1)}`,
    `launch ${track.launches[i]}, node ${track.nodes[i]}, queue ${track.queues[i]}`,
    ...(track.workgroups[i] ? [`this worker's share: ${track.workgroups[i]} of the workgroups`] : []),
    ...(track.critical[i] ? ["on the critical path"] : []),
  ].join("\n");
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${event.clientY + 16}px`;
}

canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) move(event.deltaX / width);
  else zoom(1.003 ** event.deltaY, timeOf(event.offsetX));
}, { passive: false });
canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
canvas.addEventListener("pointermove", (event) => (event.buttons ? move(-event.movementX / width) : describe(event)));
canvas.addEventListener("pointerleave", () => (element("tip").hidden = true));
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "+" || event.key === "=") zoom(0.5);
  if (event.key === "-") zoom(2);
  if (event.key === "ArrowLeft") move(-0.2);
  if (event.key === "ArrowRight") move(0.2);
});
addEventListener("resize", () => move(0));
element("zoom-in").addEventListener("click", () => zoom(0.5));
element("zoom-out").addEventListener("click", () => zoom(2));
element("whole").addEventListener("click", () => showRange([0, traceEnd]));
for (const button of document.querySelectorAll("[data-start]")) {
  button.addEventListener("click", () => {
    showRange([button.dataset.start, button.dataset.end].map(Number));
    canvas.scrollIntoView({ block: "nearest" });
  });
}
showRange(opening ?? [0, traceEnd]);
