// Reports which part of the HTML was clicked, or chosen with Enter.
export default function ({ data, parentElement, setTriggerValue }) {
  const node = parentElement.querySelector(".picker");
  const html = new TextDecoder().decode(data);
  node.classList.remove("outdated");
  if (html !== node.html) node.innerHTML = node.html = html;
  node.onclick = ({ target }) => {
    const picked = target.closest("[data-pick]");
    if (picked) setTriggerValue("picked", { number: +picked.dataset.pick });
  };
  node.onkeydown = (event) => event.key === "Enter" && node.onclick(event);
}
