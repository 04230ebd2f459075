// Mending the boxes of one picture. Each change is shown at once, and sent to the server.

import { $, setChildren, setText } from "./dom.js";

const COLOURS = { proposed: "#ffd24a", right: "#7fe0a3", wrong: "#ff8a7d" };

export class Editor {
  picture = null;
  #link;
  #stage;
  #redraw;
  #selected = -1;
  #lastLabel = "";

  constructor(link, stage, redraw) {
    [this.#link, this.#stage, this.#redraw] = [link, stage, redraw];
    $("complete").onchange = ({ target }) => this.setComplete(target.checked);
    $("add-mark").onclick = () => this.add(stage.middleBox());
  }

  // Takes the server's picture, unless changes of our own are still on their way to it.
  update(picture, labels) {
    this.#lastLabel ||= labels.length === 1 ? labels[0] : "";
    const isNew = picture?.key !== this.picture?.key;
    if (isNew || !(this.#link.isAwaiting("mark") || this.#stage.isDragging)) this.picture = structuredClone(picture);
    if (isNew && picture) {
      this.#selected = -1;
      $("marks").replaceChildren();
      const image = new Image();
      image.onload = () => {
        if (this.picture?.key !== picture.key) return;
        this.#stage.showPicture(image, picture.size);
        this.#redraw();
      };
      image.src = `picture?key=${picture.key}`;
    }
    if (this.picture) this.#showRows();
  }

  boxes() {
    return this.picture.marks.map(({ box, label, verdict }, index) => {
      const kind = verdict === "proposed" && this.picture.complete ? "right" : verdict;
      const text = `${index + 1} ${kind === "wrong" ? "not this" : label}`;
      return { key: `mark${index}`, index, box, text, kind, colour: COLOURS[kind], selected: index === this.#selected };
    });
  }

  select(index) {
    this.#selected = index;
    this.#redraw();
  }

  add(box) {
    this.#selected = this.picture.marks.push({ box, label: this.#lastLabel, verdict: "right" }) - 1;
    this.#save();
    if (this.#lastLabel) this.#stage.focus(`mark${this.#selected}`);
    else $("marks").lastElementChild.querySelector("input").focus();
  }

  change(index, values) {
    Object.assign(this.picture.marks[index], values);
    this.#lastLabel = values.label ?? this.#lastLabel;
    this.#save();
  }

  move(index, box) {
    this.change(index, { box, verdict: this.picture.marks[index].verdict === "wrong" ? "wrong" : "right" });
  }

  toggle(index, verdict) {
    this.change(index, { verdict: this.picture.marks[index].verdict === verdict ? "proposed" : verdict });
  }

  setComplete(complete) {
    this.picture.complete = complete;
    return this.#save();
  }

  // Points at a box that has no name, if there is one.
  isNamed() {
    if (!this.picture) return true;
    const unnamed = [...$("marks").querySelectorAll("input")].find((input) => !input.checkValidity());
    unnamed?.reportValidity();
    return !unnamed;
  }

  #save() {
    const { key, marks, complete } = this.picture;
    const saved = this.#link.send("mark", { key, marks, complete });
    this.#redraw();
    return saved;
  }

  #showRows() {
    $("complete").checked = this.picture.complete;
    setChildren($("marks"), "mark-row", this.picture.marks, (_, index) => index, (row, mark, index) => {
      const [number, input, right, wrong, remove] = row.children;
      row.classList.toggle("selected", index === this.#selected);
      setText(number, String(index + 1));
      if (input !== document.activeElement) input.value = mark.label;
      input.required = mark.verdict !== "wrong";
      input.setAttribute("aria-label", `Name of box ${index + 1}`);
      remove.setAttribute("aria-label", `Remove box ${index + 1}`);
      right.setAttribute("aria-pressed", mark.verdict === "right");
      wrong.setAttribute("aria-pressed", mark.verdict === "wrong");
      input.onfocus = () => this.select(index);
      input.oninput = () => this.change(index, { label: input.value, verdict: "right" });
      right.onclick = () => this.toggle(index, "right");
      wrong.onclick = () => this.toggle(index, "wrong");
      remove.onclick = () => {
        this.picture.marks.splice(index, 1);
        this.#selected = -1;
        remove.focus();
        this.#save();
      };
    });
  }
}
