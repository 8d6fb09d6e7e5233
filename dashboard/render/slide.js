// Puts a slide on the page. browser.py calls both functions.
window.prepare = async (chartScript) => {
  window.mountChart = (await import(URL.createObjectURL(new Blob([chartScript], { type: "text/javascript" })))).default;
  await Promise.all([...document.fonts].map((font) => font.load()));
};

window.show = async (text) => {
  const { caption, panes, key, theme } = JSON.parse(text);
  document.documentElement.style.colorScheme = theme;
  document.querySelector("header").innerHTML = caption;
  document.querySelector("footer").innerHTML = key;
  const frames = document.querySelectorAll(".chart-frame");
  frames[1].hidden = panes.length < 2;
  panes.forEach(({ content, zoom }, place) => {
    const { clientWidth: width, clientHeight: height } = frames[place];
    Object.assign(content.layout, { width, height });
    const data = new TextEncoder().encode(JSON.stringify({ content, zoom, height: `${height}px`, view: `${zoom}` }));
    window.mountChart({ data, parentElement: frames[place], setTriggerValue() {} });
  });
  await new Promise(requestAnimationFrame);
  await Promise.all([...document.querySelectorAll("image")].map((image) => image.decode()));
};
