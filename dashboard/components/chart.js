// A Plotly chart that keeps its node, and so its zoom; st.plotly_chart remounts whenever its content changes.
const NEAR_PX = 8;
const DOUBLE_CLICK_MS = 300;
const ZOOM_REST_MS = 150;
const OUT_OF_SIGHT_MS = 300;
const THEMED = /light-dark\((#\w+),(#\w+)\)/g; // see charts/style.py
const CONFIG = {
  displaylogo: false,
  showSendToCloud: false,
  doubleClick: false,
  showTips: false,
  plotGlPixelRatio: Math.max(1, Math.min(devicePixelRatio, 2)),
  modeBarButtons: [["toImage"]],
  toImageButtonOptions: { filename: "bevlens", scale: 2 },
};

export default function ({ data, parentElement, setTriggerValue }) {
  const node = parentElement.querySelector(".chart");
  if (!node) return void loadPlotly();
  const { content, moves, ...options } = JSON.parse(new TextDecoder().decode(data));
  node.report = setTriggerValue;
  node.patch = (content) => {
    const text = JSON.stringify({ content, ...options });
    if (text === node.text) return;
    node.text = text;
    node.style.height = options.height;
    // A chart out of sight is drawn once the slider pauses, so that it does not hold up the others.
    const { top, bottom } = node.getBoundingClientRect();
    const show = () => (window.Plotly ? draw(node) : loadPlotly().then(() => draw(node)));
    clearTimeout(node.waiting);
    if (top > innerHeight || bottom < 0) node.waiting = setTimeout(show, OUT_OF_SIGHT_MS);
    else show();
  };
  node.classList.remove("outdated");
  node.patch(content);
}

function loadPlotly() {
  window.bevlensPlotly ??= new Promise((onload, onerror) => {
    document.head.append(Object.assign(document.createElement("script"), { src: "vendor/plotly.min.js", onload, onerror }));
  });
  return window.bevlensPlotly;
}

function draw(node) {
  const side = getComputedStyle(node).colorScheme === "dark" ? "$2" : "$1";
  const { content, ...options } = JSON.parse(node.text.replace(THEMED, side));
  const { targets = [], ...meta } = content.layout.meta ?? {};
  const isNew = !node.options;
  if (options.view !== node.options?.view) node.zoom = options.zoom;
  Object.assign(node, { options, targets, waiting: null });
  content.layout.meta = meta;
  const { xaxis, scene } = content.layout;
  if (node.zoom && xaxis) {
    Object.assign(xaxis, { range: node.zoom.slice(0, 2), autorange: false });
    content.layout.yaxis = { ...content.layout.yaxis, range: node.zoom.slice(2), autorange: false };
  }
  if (node.zoom && scene) {
    const [eye, center] = [0, 3].map((at) => ({ x: node.zoom[at], y: node.zoom[at + 1], z: node.zoom[at + 2] }));
    Object.assign(scene.camera, { eye, center });
  }
  const scrollZoom = content.layout.dragmode === "pan" || Boolean(scene);
  node.zooms = scrollZoom;
  keepEqualArrays(content, { data: node.data, layout: node.layout });
  Plotly.react(node, content.data, content.layout, { ...CONFIG, scrollZoom, displayModeBar: !(parseFloat(options.height) < 80) && "hover" });
  if (isNew) listen(node);
}

// Plotly takes any new array for new data and draws the whole chart again, even if only one shape has moved.
function keepEqualArrays(now, before) {
  const isEqual = (a, b) => a === b || (Array.isArray(a) && a.length === b?.length && a.every((each, at) => isEqual(each, b[at])));
  for (const [key, value] of Object.entries(now)) {
    if (!value || typeof value !== "object" || !before[key]) continue;
    if (isEqual(value, before[key])) now[key] = before[key];
    else if (!Array.isArray(value) || value[0]?.constructor === Object) keepEqualArrays(value, before[key]);
  }
}

function listen(node) {
  const tip = node.parentElement.querySelector(".chart-tip");
  const zoomTo = (zoom) => {
    const { link, reportsZoom } = node.options;
    node.zoom = zoom;
    for (const other of document.querySelectorAll(".chart")) {
      if (link && other !== node && other.options?.link === link) draw(Object.assign(other, { zoom }));
    }
    clearTimeout(node.zooming);
    node.zooming = setTimeout(() => {
      node.zooming = null;
      if (reportsZoom) node.report("zoomed", { zoom });
    }, ZOOM_REST_MS);
  };
  const seenFrom = (camera) => camera && [camera.eye, camera.center].flatMap(({ x, y, z }) => [x, y, z]);
  // Followed during the drag too, or a frame of playback would put the camera back.
  node.on("plotly_relayouting", (change) => (node.zoom = seenFrom(change["scene.camera"]) ?? node.zoom));
  node.on("plotly_relayout", (change) => {
    if (change["scene.camera"] && !node.isStill) zoomTo(seenFrom(change["scene.camera"]));
    if (Object.keys(change).some((name) => /^[xy]axis\.range/.test(name))) {
      zoomTo([...node._fullLayout.xaxis.range, ...node._fullLayout.yaxis.range]);
    }
  });
  node.on("plotly_hover", (event) => {
    node.point = event.points[0];
    if (node.layout.scene && node.pointer) showTip(node.pointer);
  });
  node.on("plotly_unhover", () => {
    if (!node.pressed) node.point = null;
  });
  const showTip = (event) => {
    const at = located(node, event);
    node.pointer = event;
    tip.hidden = !at?.target;
    if (tip.hidden) return;
    tip.textContent = at.target.text;
    tip.style.translate = `${Math.max(0, Math.min(at.left + 14, node.clientWidth - tip.offsetWidth))}px ${at.top + 14}px`;
  };
  node.parentElement.ontransitionend = (event) => event.target === node.parentElement && draw(node);
  node.onmousemove = showTip;
  node.onmouseleave = () => {
    [tip.hidden, node.pointer] = [true, null];
  };
  node.addEventListener("wheel", () => (node.isStill = false), { capture: true, passive: true });
  const click = (up) => {
    const at = located(node, up);
    if (!at) return;
    const isDouble = up.timeStamp - node.clickedAt < DOUBLE_CLICK_MS && Math.hypot(at.left - node.at.left, at.top - node.at.top) < 5;
    Object.assign(node, { clickedAt: up.timeStamp, at, clicking: clearTimeout(node.clicking) });
    if (isDouble && node.zooms) {
      zoomTo(null);
      return setTimeout(() => draw(node));
    }
    const report = () => {
      node.clicking = null;
      if (node.options.reportsClicks) node.report("clicked", { x: at.x, y: at.y, target: at.target?.id });
    };
    // Where a double click resets the zoom, its first half must not count as a click.
    node.clicking = setTimeout(report, node.zooms && (node.zoom || !at.target) ? DOUBLE_CLICK_MS : 0);
  };
  // Plotly covers the page during a press, so the release is caught on the window.
  node.onpointerdown = (down) => {
    document.activeElement?.blur(); // Plotly leaves the focus where it was, and a slider would keep the arrow keys
    node.isStill = false;
    if (down.button || down.target.closest(".modebar, .legend")) return;
    node.pressed = true;
    const onUp = (up) => {
      node.pressed = false;
      node.isStill = Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) <= 4;
      if (node.isStill) click(up);
    };
    window.addEventListener("pointerup", onUp, { once: true, capture: true });
  };
  const sizes = new ResizeObserver(() => {
    if (!node.isConnected) {
      sizes.disconnect();
      return Plotly.purge(node);
    }
    const { width, height } = node._fullLayout;
    const isStale = Math.abs(width - node.clientWidth) + Math.abs(height - node.clientHeight) > 2;
    if (node.clientWidth && isStale) Plotly.relayout(node, { autosize: true }).then(() => draw(node));
  });
  sizes.observe(node);
}

// Where the pointer is in the plot's own units, and the outline under it. Shapes have no hover of their own.
function located(node, event) {
  const { xaxis, yaxis, scene } = node._fullLayout;
  const box = node.getBoundingClientRect();
  const [left, top] = [event.clientX - box.left, event.clientY - box.top];
  if (scene) return { left, top, x: 0, y: 0, target: picked(node) };
  if (!xaxis?._length) return null;
  const [px, py] = [left - xaxis._offset, top - yaxis._offset];
  if (px < 0 || py < 0 || px > xaxis._length || py > yaxis._length) return null;
  let [target, least] = [null, NEAR_PX];
  for (const candidate of node.targets) {
    const points = candidate.points.map(([x, y]) => [xaxis.d2p(x) - px, yaxis.d2p(y) - py]);
    let [gap, inside] = [Infinity, false];
    points.forEach(([x, y], i) => {
      const [x0, y0] = points[Math.max(i - 1, 0)];
      const along = Math.min(1, Math.max(0, (x0 * (x0 - x) + y0 * (y0 - y)) / ((x - x0) ** 2 + (y - y0) ** 2) || 0));
      gap = Math.min(gap, Math.hypot(x0 + along * (x - x0), y0 + along * (y - y0)));
      if (y0 > 0 !== y > 0 && x0 - (y0 * (x - x0)) / (y - y0) > 0) inside = !inside;
    });
    // Inside a box, the box wins over any line that crosses it, and the nearer edge over the farther.
    if (inside && candidate.solid) gap = -1 / (1 + gap);
    if (gap < least) [target, least] = [candidate, gap];
  }
  return { left, top, x: xaxis.p2d(px), y: yaxis.p2d(py), target };
}

// In 3D Plotly finds the vertex under the pointer, and its trace lists where each object's vertices end.
function picked(node) {
  const { ids, ends } = node.point?.data.meta ?? {};
  const id = String(ids?.[ends.findIndex((end) => node.point.pointNumber < end)]);
  return node.targets.find((target) => String(target.id) === id);
}
