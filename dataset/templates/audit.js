"use strict";
const MEASURES = {
  shift_px: "Shift, px",
  reflection_strength: "Reflection strength",
  reflection_blur_px: "Reflection blur, px",
  psnr: "PSNR, dB",
  ssim: "SSIM",
};
const VIEWS = ["Slider", "Flicker", "Difference", "Reflection"];
const PAGE = 36;
const BINS = 24;

const $ = (selector) => document.querySelector(selector);
const audit = { ...JSON.parse($("#audit").textContent), samples: JSON.parse($("#samples").textContent) };
const position = new Map(audit.pictured.map((id, index) => [id, index]));
const chosen = { code: null, range: null };
let matching = [];

// Children that are strings become text nodes, so no name is ever read as HTML.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const number = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
const count = (value) => value.toLocaleString("en");
const hasError = (findings) => findings.some((finding) => finding.severity === "error");

function pictures(id) {
  if (!position.has(id)) return [];
  const encoded = $(`#p${position.get(id)}`).textContent.split(",");
  return ["blended", "reflection", "transmission"].map((role, index) =>
    encoded[index] && make("img", { className: role, alt: role, title: id, src: `data:image/jpeg;base64,${encoded[index]}` }));
}

function note(finding) {
  return make("p", {}, make("b", { className: finding.severity }, finding.code), ` ${finding.message}`);
}

function card(sample) {
  const [blended, reflection, transmission] = pictures(sample.id);
  const outlines = sample.findings.flatMap((finding) => finding.outlines ?? []);
  const stage = make("div", { className: "stage" },
    make("div", { className: "pair" }, transmission, blended),
    reflection,
    shape("svg", { viewBox: `0 0 ${sample.size.join(" ")}` }, ...outlines.map((points) => shape("polygon", { points }))));
  stage.onpointermove = (event) => {
    const box = stage.getBoundingClientRect();
    stage.style.setProperty("--cut", `${(100 * (event.clientX - box.left)) / box.width}%`);
  };
  stage.onclick = () => {
    if ($("dialog").open) return;
    $("dialog").replaceChildren(card(sample));
    $("dialog").showModal();
  };
  const measures = Object.entries(MEASURES)
    .filter(([name]) => sample[name] !== null)
    .map(([name, label]) => label.replace(/(, |$)/, ` ${number(sample[name])} `).trim().replaceAll(" ", "\u00a0"));
  return make("article", {}, position.has(sample.id) && stage,
    make("h2", {}, sample.id, make("span", { className: "dim" }, ` ${sample.labels}`)),
    ...sample.findings.map(note),
    make("p", { className: "dim" }, measures.join(" · ")));
}

// Of the buttons below `group`, at most one is down. `choose` hears whether this one now is.
function toggle(group, button, choose) {
  button.onclick = () => {
    const down = button.ariaPressed !== "true" || group.id === "views";
    for (const other of group.querySelectorAll("button")) other.ariaPressed = other === button && down;
    choose(down);
  };
  return button;
}

function histogram([name, label]) {
  const values = audit.samples.map((sample) => sample[name]).filter((v) => v !== null).sort((a, b) => a - b);
  if (!values.length) return "";
  // The last bar also takes the top 1%, which would otherwise squeeze the rest into one.
  const low = values[0], high = values[Math.floor(0.99 * (values.length - 1))];
  const bin = (value) => Math.min(BINS - 1, Math.floor((BINS * (value - low)) / (high - low || 1)));
  const counts = Array(BINS).fill(0);
  for (const value of values) counts[bin(value)]++;
  const bars = counts.map((n, index) => {
    const title = `${count(n)} from ${number(low + ((high - low) * index) / BINS)}`;
    const style = `--height: ${n && Math.max(3, (100 * n) / Math.max(...counts))}%`;
    return toggle($("#histograms"), make("button", { title, style }), (down) => {
      chosen.range = down ? (sample) => sample[name] !== null && bin(sample[name]) === index : null;
      filter();
    });
  });
  return make("figure", {}, make("figcaption", {}, label), make("div", { className: "bars" }, ...bars),
    make("div", { className: "axis dim" },
      ...[number(low), `median ${number(values[values.length >> 1])}`, `${number(high)}+`].map((text) => make("span", {}, text))));
}

function filter() {
  const words = $("#search").value.toLowerCase(), split = $("#split").value;
  matching = audit.samples.filter((sample) =>
    (!chosen.code || sample.codes.has(chosen.code)) && (!chosen.range || chosen.range(sample)) &&
    (!split || sample.split === split) && `${sample.id} ${sample.labels}`.toLowerCase().includes(words));
  const [name, sign] = $("#sort").value.split(" ");
  if (name) matching.sort((a, b) => (a[name] === null) - (b[name] === null) || sign * (a[name] - b[name]));
  $("#matches").textContent = `${count(matching.length)} shown`;
  $("main").replaceChildren();
  showMore();
}

function showMore() {
  const shown = $("main").childElementCount;
  $("main").append(...matching.slice(shown, shown + PAGE).map(card));
}

function showAcross() {
  const box = $("#across");
  box.hidden = !audit.findings.length;
  box.firstChild.append(make("b", { className: hasError(audit.findings) ? "error" : "warning" },
    `Findings across the dataset: ${count(audit.findings.length)}`));
  box.addEventListener("toggle", () => {
    const views = (finding) => (finding.samples ?? []).slice(0, 8).map(pictures)
      .map(([blended, , transmission]) => (finding.code === "leakage" && transmission) || blended);
    box.lastChild.append(...audit.findings.slice(0, 300).map((f) => make("div", {}, note(f), ...views(f))),
      audit.findings.length > 300 ? "`dataset audit --json` lists the rest." : "");
  }, { once: true });
}

function start() {
  const faulty = audit.samples.filter((sample) => hasError(sample.findings)).length;
  const leaks = audit.findings.filter((finding) => finding.code === "leakage").length;
  $("#summary").textContent = `Samples: ${count(audit.samples.length)}. With an error of their own: ${count(faulty)}. Leaked scenes: ${count(leaks)}.`;
  const pictured = audit.samples.filter((sample) => position.has(sample.id)).length;
  if (pictured < audit.samples.length) $("#summary").append(` Only the worst ${count(pictured)} have pictures.`);
  const byId = new Map(audit.samples.map((sample) => [sample.id, sample]));
  for (const finding of audit.findings) {
    for (const id of finding.samples ?? []) byId.get(id)?.findings.push(finding);
  }

  const tally = new Map();
  for (const sample of audit.samples) {
    sample.codes = new Set(sample.findings.length ? sample.findings.map((f) => `${f.severity} ${f.code}`) : [" no finding"]);
    for (const code of sample.codes) tally.set(code, (tally.get(code) ?? 0) + 1);
  }
  for (const [code, n] of [...tally].sort()) {
    const [severity, ...words] = code.split(" ");
    const button = make("button", { className: severity, title: severity }, `${words.join(" ")} ${count(n)}`);
    $("#codes").append(toggle($("#codes"), button, (down) => { chosen.code = down ? code : null; filter(); }));
  }
  for (const view of VIEWS) $("#views").append(toggle($("#views"), make("button", {}, view), () => { document.body.dataset.view = view; }));
  $("#views button").click();
  for (const split of new Set(audit.samples.map((sample) => sample.split))) if (split) $("#split").append(new Option(split));
  for (const [name, label] of Object.entries(MEASURES)) $("#sort").append(new Option(`${label}: highest`, `${name} -1`), new Option(`${label}: lowest`, `${name} 1`));
  $("#histograms").append(...Object.entries(MEASURES).map(histogram));
  for (const control of ["#split", "#sort", "#search"]) $(control).oninput = filter;
  $("dialog").onclick = (event) => { if (!event.target.closest("p, h2")) $("dialog").close(); };
  showAcross();
  filter();
  new IntersectionObserver(([end]) => end.isIntersecting && showMore(), { rootMargin: "800px" }).observe($("#more"));
}

start();
