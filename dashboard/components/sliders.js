// Range inputs that report during a drag. One request is in flight at a time and the latest value wins:
// sending every input event would starve the page of repaints.
const LOST_ECHO_MS = 1500;
const SLOW_MS = 600;
const REST_MS = 350;

export default function ({ data, parentElement, setStateValue }) {
  const root = parentElement.querySelector(".sliders");
  root.panel ??= new Panel(root);
  const { panel } = root;
  root.ontransitionend = followTheme;
  window.onpagehide = shareTheme;
  followTheme();
  root.patch = (spec) => panel.show(spec, !panel.asking);
  panel.report = setStateValue;
  panel.receive(JSON.parse(new TextDecoder().decode(data)));
}

// Streamlit draws popovers outside the element that has the theme's colour scheme. Every page has sliders.
function followTheme() {
  document.body.style.colorScheme = getComputedStyle(document.querySelector(".stApp")).colorScheme;
  shareTheme();
}

// Streamlit stores the chosen theme under the path at which the tab was loaded, so no other page would open in it.
function shareTheme() {
  const key = (address) => `stActiveTheme-${new URL(address).pathname}-v2`;
  try {
    const chosen = localStorage.getItem(key(performance.getEntriesByType("navigation")[0].name));
    const pages = [location, ...document.querySelectorAll("header a[href]")];
    if (chosen) for (const page of pages) localStorage.setItem(key(page.href), chosen);
  } catch {
    // A frame in another site may have no storage, and then Streamlit keeps no theme either.
  }
}

class Panel {
  rows = new Map();
  moved = {}; // positions not yet sent
  awaited = null; // the run of the script whose echo is still to come
  resting = null; // the timer for the run that follows live moves

  constructor(root) {
    this.root = root;
  }

  get busy() {
    return Boolean(this.awaited || this.isLive || this.resting);
  }

  move(key, position) {
    this.moved[key] = position;
    if (this.spec.live) this.isLive || this.followLive();
    else this.awaited || this.runScript();
  }

  receive(spec) {
    const answered = spec.seq === this.awaited;
    // A restarted server takes its first run for the opening one, and passes over the move that caused it.
    const isLost = this.unechoed && spec.session !== this.spec.session;
    if (isLost) this.moved = { ...this.unechoed, ...this.moved };
    if (isLost || spec.seq === this.lastSent) this.unechoed = null;
    // While live moves go on, a run of the script brings older positions than those on screen.
    if (!this.isLive && !this.resting) this.show(spec, answered || !this.awaited);
    this.spec = spec;
    if (answered || isLost) requestAnimationFrame(() => this.release());
  }

  runScript() {
    this.awaited = this.lastSent = Date.now() + Math.random();
    this.timeout = setTimeout(() => this.release(), LOST_ECHO_MS);
    this.unechoed = { ...this.unechoed, ...this.moved };
    this.report("moved", { values: this.take() ?? {}, seq: this.awaited });
  }

  release() {
    clearTimeout(this.timeout);
    this.awaited = null;
    if (Object.keys(this.moved).length && !this.isLive) this.runScript();
  }

  take() {
    const values = this.moved;
    this.moved = {};
    return Object.keys(values).length ? values : null;
  }

  // The server works on the next position while the browser draws this one.
  async followLive() {
    this.isLive = true;
    this.resting = clearTimeout(this.resting);
    for (let reply = this.ask(); reply; reply ??= this.ask()) {
      const parts = await reply;
      if (!parts) break;
      reply = this.ask();
      for (const [selector, value] of Object.entries(parts)) patch(document.querySelector(selector), value);
      await new Promise(requestAnimationFrame);
    }
    this.isLive = false;
    const rest = () => {
      const isHeld = [...this.rows.values()].some((row) => row.held) && !Object.keys(this.moved).length;
      this.resting = isHeld ? setTimeout(rest, REST_MS) : this.runScript();
    };
    this.resting = setTimeout(rest, REST_MS);
  }

  ask() {
    const values = this.take();
    this.asking = values;
    if (!values) return null;
    const slow = setTimeout(() => document.body.classList.add("measuring"), SLOW_MS);
    return fetch(this.spec.live, { method: "POST", body: JSON.stringify({ group: this.spec.group, values }) })
      .then((response) => (response.ok ? response.json() : Promise.reject()))
      .catch(() => {
        this.moved = { ...values, ...this.moved };
      })
      .finally(() => {
        clearTimeout(slow);
        document.body.classList.remove("measuring");
      });
  }

  show({ sliders, query }, isCurrent) {
    if (query !== undefined) mirror(query);
    if (sliders.map((slider) => slider.key).join() !== [...this.rows.keys()].join()) {
      this.rows = new Map(sliders.map((slider) => [slider.key, this.rows.get(slider.key) ?? build(slider, this)]));
      this.root.replaceChildren(...this.rows.values());
    }
    sliders.forEach((slider, place) => {
      const row = this.rows.get(slider.key);
      if (slider.section && slider.section !== sliders[place - 1]?.section) row.dataset.section ??= slider.section;
      else delete row.dataset.section;
      if (row.playing && row.playback.layout !== slider.playback.layout) this.runScript();
      row.playback = slider.playback;
      update(row, slider, isCurrent && !(slider.key in this.moved));
    });
  }
}

function patch(node, value) {
  node?.classList.toggle("outdated", value === null);
  if (!node || value === null) return;
  if (typeof value !== "string") node.patch?.(value);
  else if (value !== node.html) node.innerHTML = node.html = value;
}

function build(slider, panel) {
  const row = document.createElement("div");
  row.className = slider.transport ? "slider transport" : "slider";
  row.dataset.key = slider.key;
  row.innerHTML = "<span></span><output></output><input type='range'>";
  const input = row.querySelector("input");
  row.move = (position) => {
    input.value = row.position = position;
    panel.move(slider.key, position);
  };
  input.oninput = () => row.move(+input.value);
  input.onpointerdown = () => (row.held = true);
  input.onpointerup = input.onpointercancel = input.onblur = () => (row.held = false);
  if (slider.transport) addTransport(row, () => slider.key in panel.moved);
  return row;
}

function update(row, slider, isCurrent) {
  const [label, output, input] = row.querySelectorAll("span, output, input");
  const write = (node, name, value) => {
    if (node[name] !== value) node[name] = value;
  };
  write(label, "textContent", slider.label);
  write(output, "textContent", slider.text);
  write(row, "title", slider.help);
  write(input, "ariaLabel", slider.name);
  write(input, "ariaValueText", slider.text);
  for (const name of ["min", "max", "step"]) write(input, name, String(slider[name]));
  if (isCurrent && !row.held) input.value = row.position = slider.position;
}

// Stepping may pass either end of the slider: Python then moves on to the next scene.
function addTransport(row, isBehind) {
  const step = (by) => row.move(row.position + by);
  const toggle = () => {
    row.playing = row.playing ? clearTimeout(row.playing) : tickAfter(performance.now());
    row.classList.toggle("playing", Boolean(row.playing));
  };
  // Timed from when the last tick was due, so that the time spent drawing does not slow the rate.
  const tickAfter = (last) => {
    const due = Math.max(last + 1000 / row.playback.per_second, performance.now());
    return setTimeout(() => {
      if (!row.isConnected) return;
      const { min, max } = row.querySelector("input");
      if (!isBehind()) row.move(row.playback.loops && row.position >= +max ? +min : row.position + 1);
      row.playing = tickAfter(due);
    }, due - performance.now());
  };
  const actions = { "Previous frame": () => step(-1), "Play or pause": toggle, "Next frame": () => step(1) };
  for (const [name, onclick] of Object.entries(actions).reverse()) {
    row.prepend(Object.assign(document.createElement("button"), { ariaLabel: name, title: name, onclick }));
  }
  const onKey = (event) => {
    if (!row.isConnected) return document.removeEventListener("keydown", onKey);
    const { min, max } = row.querySelector("input");
    const keys = event.shiftKey
      ? { ArrowLeft: () => row.move(row.position > min ? +min : min - 1), ArrowRight: () => row.move(+max + 1) }
      : { ArrowLeft: () => step(-1), " ": toggle, ArrowRight: () => step(1) };
    const takers = event.key === " " ? "input:not([type=range]), textarea, button" : "input, textarea";
    if (!keys[event.key] || event.target.closest(takers) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  };
  document.addEventListener("keydown", onKey);
}

// Streamlit's own query parameters would add a history entry for every move.
function mirror(query) {
  const write = () => history.replaceState(history.state, "", query ? `?${query}` : location.pathname);
  clearTimeout(window.bevlensMirror);
  window.bevlensMirror = setTimeout(write, 150);
}
