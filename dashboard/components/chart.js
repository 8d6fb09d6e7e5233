// A Plotly chart that keeps its node, and so its zoom; st.plotly_chart remounts whenever its content changes.
const NEAR_PX = 8;
const THEMED = /light-dark\((#\w+),(#\w+)\)/g; // see charts/style.py
const CONFIG = {
  displaylogo: false,
  showSendToCloud: false,
  doubleClick: false,
  showTips: false,
  modeBarButtons: [["toImage"]],
  toImageButtonOptions: { filename: "bevlens", scale: 2 },
};

export default function ({ data, parentElement, setTriggerValue }) {
  const node = parentElement.querySelector(".chart");
  const { content, moves, ...options } = JSON.parse(new TextDecoder().decode(data));
  node.report = setTriggerValue;
  node.patch = (content) => {
    const text = JSON.stringify({ content, ...options });
    if (text === node.text) return;
    node.text = text;
    window.Plotly ? draw(node) : loadPlotly().then(() => draw(node));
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
  Object.assign(node, { options, targets });
  node.style.height = options.height;
  content.layout.meta = meta;
  if (node.zoom && content.layout.xaxis) {
    Object.assign(content.layout.xaxis, { range: node.zoom.slice(0, 2), autorange: false });
    content.layout.yaxis = { ...content.layout.yaxis, range: node.zoom.slice(2), autorange: false };
  }
  if (node.camera && content.layout.scene) content.layout.scene.camera = node.camera;
  const scrollZoom = content.layout.dragmode === "pan" || Boolean(content.layout.scene);
  Plotly.react(node, content.data, content.layout, { ...CONFIG, scrollZoom, displayModeBar: !(parseFloat(options.height) < 80) && "hover" });
  if (isNew) listen(node);
}

function listen(node) {
  const tip = node.parentElement.querySelector(".chart-tip");
  const zoomTo = (zoom) => {
    const { link, reportsZoom } = node.options;
    node.zoom = zoom;
    for (const other of document.querySelectorAll(".chart")) {
      if (link && other !== node && other.options?.link === link) draw(Object.assign(other, { zoom }));
    }
    if (reportsZoom) node.report("zoomed", { zoom });
  };
  node.on("plotly_relayout", (change) => {
    node.camera = change["scene.camera"] ?? node.camera;
    if (Object.keys(change).some((name) => /^[xy]axis\.range/.test(name))) {
      zoomTo([...node._fullLayout.xaxis.range, ...node._fullLayout.yaxis.range]);
    }
  });
  node.on("plotly_hover", (event) => (node.point = event.points[0]));
  node.on("plotly_unhover", () => {
    if (!node.pressed) node.point = null;
  });
  node.parentElement.ontransitionend = (event) => event.target === node.parentElement && draw(node);
  node.onmouseleave = () => (tip.hidden = true);
  node.onmousemove = (event) => {
    const at = located(node, event);
    tip.hidden = !at?.target;
    if (tip.hidden) return;
    tip.textContent = at.target.text;
    tip.style.translate = `${Math.max(0, Math.min(at.left + 14, node.clientWidth - tip.offsetWidth))}px ${at.top + 14}px`;
  };
  // Plotly covers the page during a press, so the release is caught on the window.
  node.onpointerdown = (down) => {
    if (down.button || down.target.closest(".modebar, .legend")) return;
    node.pressed = true;
    const onUp = (up) => {
      node.pressed = false;
      const at = located(node, up);
      if (!at || Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) > 4) return;
      const isDouble = up.timeStamp - node.clickedAt < 350 && Math.hypot(at.left - node.at.left, at.top - node.at.top) < 5;
      Object.assign(node, { clickedAt: up.timeStamp, at });
      if (isDouble && node.zoom) {
        zoomTo(null);
        return setTimeout(() => draw(node));
      }
      const { curveNumber: trace, x, y, customdata } = node.point ?? {};
      const point = node.point ? { trace, x, y, customdata } : null;
      if (node.options.reportsClicks) node.report("clicked", { x: at.x, y: at.y, target: at.target?.id, point });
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
  const { xaxis, yaxis } = node._fullLayout;
  if (!xaxis?._length) return null;
  const box = node.getBoundingClientRect();
  const [left, top] = [event.clientX - box.left, event.clientY - box.top];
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
