// Range inputs that report during a drag. One request is in flight at a time and the latest value wins:
// sending every input event would starve the page of repaints.
const LOST_ECHO_MS = 1500;
const PLAYBACK_MS = 100;

export default function ({ data, parentElement, setStateValue }) {
  const spec = JSON.parse(new TextDecoder().decode(data));
  if (spec.page) mirror(spec.query);

  const root = parentElement.querySelector(".sliders");
  const panel = (root.panel ??= { rows: new Map(), moved: {}, awaited: null });
  panel.send = () => {
    if (panel.awaited || !Object.keys(panel.moved).length) return;
    panel.awaited = Date.now() + Math.random();
    panel.timeout = setTimeout(panel.release, LOST_ECHO_MS);
    setStateValue("moved", { values: panel.moved, seq: panel.awaited });
    panel.moved = {};
  };
  panel.release = () => {
    clearTimeout(panel.timeout);
    panel.awaited = null;
    panel.send();
  };

  const answered = spec.seq === panel.awaited;
  const keys = spec.sliders.map((slider) => slider.key);
  if (keys.join() !== [...panel.rows.keys()].join()) {
    panel.rows = new Map(spec.sliders.map((slider) => [slider.key, panel.rows.get(slider.key) ?? build(slider, panel)]));
    root.replaceChildren(...panel.rows.values());
  }
  spec.sliders.forEach((slider, place) => {
    const row = panel.rows.get(slider.key);
    if (slider.section && slider.section !== spec.sliders[place - 1]?.section) row.dataset.section ??= slider.section;
    else delete row.dataset.section;
    update(row, slider, (answered || !panel.awaited) && !(slider.key in panel.moved));
  });
  if (answered) requestAnimationFrame(panel.release);
}

function build(slider, panel) {
  const row = document.createElement("div");
  row.className = slider.transport ? "slider transport" : "slider";
  row.dataset.key = slider.key;
  row.innerHTML = "<span></span><output></output><input type='range'>";
  const input = row.querySelector("input");
  row.move = (position) => {
    row.position = position;
    panel.moved[slider.key] = position;
    panel.send();
  };
  input.oninput = () => row.move(+input.value);
  input.onpointerdown = () => (row.held = true);
  input.onpointerup = input.onpointercancel = input.onblur = () => (row.held = false);
  if (slider.transport) addTransport(row, panel);
  return row;
}

function update(row, slider, isCurrent) {
  const [label, output, input] = row.querySelectorAll("span, output, input");
  const write = (node, name, value) => node[name] == value || (node[name] = value);
  write(label, "textContent", slider.label);
  write(output, "textContent", slider.text);
  write(row, "title", slider.help);
  write(input, "ariaLabel", slider.name);
  write(input, "ariaValueText", slider.text);
  for (const name of ["min", "max", "step"]) write(input, name, String(slider[name]));
  if (isCurrent && !row.held) input.value = row.position = slider.position;
}

// Stepping may pass either end of the slider: Python then moves on to the next scene.
function addTransport(row, panel) {
  const step = (by) => row.move(row.position + by);
  const toggle = () => {
    row.playing = clearInterval(row.playing) ?? (row.playing ? null : setInterval(tick, PLAYBACK_MS));
    row.classList.toggle("playing", Boolean(row.playing));
  };
  const tick = () => (row.isConnected ? panel.awaited || step(1) : toggle());
  const actions = { "Previous frame": () => step(-1), "Play or pause": toggle, "Next frame": () => step(1) };
  const buttons = Object.entries(actions).map(([name, onclick]) =>
    Object.assign(document.createElement("button"), { ariaLabel: name, title: name, onclick }),
  );
  row.prepend(...buttons);
  const onKey = (event) => {
    if (!row.isConnected) return document.removeEventListener("keydown", onKey);
    const { min, max } = row.querySelector("input");
    const action = event.shiftKey
      ? { ArrowLeft: () => row.move(row.position > min ? +min : min - 1), ArrowRight: () => row.move(+max + 1) }[event.key]
      : { ArrowLeft: buttons[0].onclick, " ": toggle, ArrowRight: buttons[2].onclick }[event.key];
    const isTaken = event.target.closest(event.key === " " ? "input:not([type=range]), textarea, button" : "input, textarea");
    if (!action || isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  };
  document.addEventListener("keydown", onKey);
}

// Streamlit's own query parameters would add a history entry for every move.
function mirror(query) {
  clearTimeout(window.bevlensMirror);
  window.bevlensMirror = setTimeout(() => history.replaceState(history.state, "", query ? `?${query}` : location.pathname), 150);
}
