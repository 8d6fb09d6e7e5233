// One object's review marks. An edit names its own object and is posted at once, whatever the page does next.
const TYPING_MS = 400;
const LOST_ECHO_MS = 3000;
const NAME = "bevlens-reviewer";

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".review");
  const spec = JSON.parse(new TextDecoder().decode(data));
  root.form ??= new Form(root, spec);
  root.form.report = (advances) => setTriggerValue("marked", { advances });
  root.form.receive(spec);
}

class Form {
  queue = Promise.resolve(); // edits are posted in order
  unanswered = 0;

  constructor(root, { verdicts, limits, login }) {
    this.root = root;
    [this.note, this.name] = root.querySelectorAll("input");
    Object.assign(this.note, { maxLength: limits.note, oninput: () => this.typed() });
    Object.assign(this.name, { maxLength: limits.name, onchange: () => this.rename(this.name.value) });
    this.rename(localStorage.getItem(NAME) || login || `guest ${crypto.getRandomValues(new Uint16Array(1))[0]}`);
    this.buttons = verdicts.map((verdict, place) => {
      const button = element("button", "", element("kbd", place + 1), element("span", verdict));
      button.ariaLabel = verdict;
      button.onclick = () => this.mark(this.own.verdict === verdict ? "" : verdict, false);
      return button;
    });
    root.querySelector(".verdicts").append(...this.buttons);
    const listeners = new AbortController();
    const listen = (type, handle) => {
      const whileShown = (event) => (root.isConnected ? handle(event) : this.flush() ?? listeners.abort());
      window.addEventListener(type, whileShown, { capture: true, signal: listeners.signal });
    };
    for (const type of ["pointerdown", "focusout", "pagehide"]) listen(type, () => this.flush());
    listen("keydown", (event) => this.pressed(event));
  }

  get own() {
    return this.spec.marks.standing.find((mark) => mark.reviewer === this.reviewer) ?? { verdict: "", note: "" };
  }

  receive(spec) {
    const isSame = String(spec.target.slice(0, 4)) === String(this.spec?.target.slice(0, 4));
    if (!isSame) {
      this.flush();
      this.advancing = clearTimeout(this.advancing);
    }
    this.spec = spec;
    this.show(!isSame);
  }

  rename(name) {
    this.reviewer = this.name.value = name.trim().replace(/\s+/g, " ") || this.reviewer;
    localStorage.setItem(NAME, this.reviewer);
    if (this.spec) this.show(true);
  }

  pressed({ key, target, repeat, ctrlKey, metaKey, altKey }) {
    if (this.root.contains(target) && target.matches("input") && ["Enter", "Escape"].includes(key)) return target.blur();
    const verdict = this.spec.verdicts[key - 1];
    const isTyping = target.closest("input:not([type=range], [type=checkbox], [type=radio]), textarea");
    // While the next failure is on its way, a key would mark one that has not been seen.
    if (!verdict || isTyping || repeat || ctrlKey || metaKey || altKey || this.advancing) return;
    if (this.root.checkVisibility({ visibilityProperty: true })) this.mark(verdict, this.spec.advances);
  }

  async mark(verdict, advances) {
    if (advances) this.advancing = setTimeout(() => (this.advancing = null), LOST_ECHO_MS);
    if (await this.post({ ...this.addressed(), verdict })) this.report(advances);
  }

  typed() {
    this.draft = { ...this.addressed(), note: this.note.value };
    clearTimeout(this.typing);
    this.typing = setTimeout(() => this.flush(), TYPING_MS);
  }

  flush() {
    if (this.draft) this.post(this.draft);
    this.draft = null;
  }

  addressed() {
    return { target: this.spec.target, reviewer: this.reviewer };
  }

  post(edit) {
    this.unanswered++;
    this.queue = this.queue.then(async () => {
      const marks = await saved(this.spec.url, edit);
      this.unanswered--;
      if (marks && String(edit.target) === String(this.spec.target)) {
        this.spec.marks = marks;
        this.show(false);
      }
      return marks;
    });
    return this.queue;
  }

  show(isNew) {
    const { own, root } = this;
    const { standing, partner, history } = this.spec.marks;
    this.buttons.forEach((button, place) => {
      button.ariaPressed = button.ariaLabel === own.verdict;
      button.title = `Key ${place + 1} marks it${this.spec.advances ? " and goes to the next failure" : ""}`;
    });
    if (isNew || !(this.draft || this.unanswered || document.activeElement === this.note)) this.note.value = own.note;
    const others = [...standing.filter((mark) => mark !== own), ...partner];
    const isDisputed = new Set(standing.map((mark) => mark.verdict).filter(Boolean)).size > 1;
    root.querySelector(".others").replaceChildren(...(isDisputed ? [element("strong", "Reviewers disagree")] : []), ...others.map((mark) => line(mark)));
    root.querySelector("details").hidden = !history.length;
    root.querySelector("summary").textContent = `History (${history.length})`;
    const when = (mark) => new Date(mark.at).toLocaleString([], { dateStyle: "short", timeStyle: "short" });
    root.querySelector(".history").replaceChildren(...history.toReversed().map((mark) => line(mark, `${when(mark)} `)));
  }
}

// The object's marks as the server now has them; or nothing, and a notice that outlasts the card.
async function saved(url, edit) {
  let reason = "the server cannot be reached.";
  try {
    const response = await fetch(url, { method: "POST", body: JSON.stringify(edit), keepalive: true });
    if (response.ok) return await response.json();
    reason = (await response.text()) || "the page has lost its session. Reload it.";
  } catch {}
  document.querySelector(".unsaved")?.remove();
  const close = element("button", "Close");
  const notice = element("div", `Not saved: ${reason}`, element("q", edit.note ?? edit.verdict), close);
  close.onclick = () => notice.remove();
  document.querySelector(".stApp").append(Object.assign(notice, { className: "unsaved", role: "alert" }));
}

function line({ reviewer, verdict, note, on }, prefix = "") {
  const said = [verdict, note].filter(Boolean).join(", ") || "mark withdrawn";
  return element("p", prefix, element("b", reviewer), `${on ? `, on its ${on}` : ""}: ${said}`);
}

function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}
