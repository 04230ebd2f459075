// Shows the server's state, and turns what the user does into its commands.

import { $, colourOf, counted, setChildren, setText } from "./dom.js";
import { Editor } from "./editor.js";
import { Link } from "./link.js";
import { showMap } from "./map.js";
import { Stage } from "./stage.js";

const ERROR_MS = 6000;
const STATUS_MS = 500;
const ADVICE = {
  sides: "Turn it slowly, to show another side.",
  distances: "Bring it nearer, or take it further away.",
  backgrounds: "Show it in front of something else.",
};

let state = null;
let frame = null;
let frameTime = 0;
let draft = null; // A box that is being placed, on a frame that stands still.
let connected = false;
let errorTimer;

const link = new Link({
  onConnection(isOpen) {
    connected = isOpen;
    $("offline").hidden = isOpen;
    $("main").inert = !isOpen;
    if (!isOpen) setDraft(null);
  },
  onState(next) {
    state = next;
    show();
  },
  onReply(error) {
    if (error) showError(error);
    show();
  },
  onFrame(next, bitmap) {
    if (!state || state.editor) return;
    const isFirst = !frame;
    [frame, frameTime] = [next, performance.now()];
    stage.showPicture(bitmap, frame.size);
    stage.showTrails(frame.tracks.filter(({ box }) => box));
    showMap(frame);
    if (isFirst) show();
    showBoxes();
    showLabels();
  },
});

const stage = new Stage({
  onPress() {
    if (!canDraw() || editor.picture || draft) return;
    link.hold(true);
    link.send("hold");
  },
  onRelease() {
    if (!draft && !editor.picture && !link.isAwaiting("gather")) letGo();
    show();
  },
  onDraw: (box) => (editor.picture ? editor.add(box) : gather(box)),
  onChange: (item, box) => (editor.picture ? editor.move(item.index, box) : setDraft(box)),
  onFocus(item) {
    if (editor.picture) editor.select(item.index);
  },
  onTap(item) {
    if (editor.picture) editor.select(item?.index ?? -1);
    else if (item?.id && state.kind !== "show") link.send("follow", { track: item.id });
  },
  onKey(item, key) {
    const isYes = key === "Enter" || key === " ";
    if (editor.picture) editor.toggle(item.index, isYes ? "right" : "wrong");
    else if (isYes && draft) gather(draft);
    else if (isYes) this.onTap(item);
  },
});

const editor = new Editor(link, stage, show);

const isVideo = () => state.kind === "camera" || state.kind === "recording";
const canDraw = () => Boolean(state && (state.editor || (frame && isVideo() && !state.gathering && !state.teaching)));

function letGo() {
  link.hold(false);
  if (state && isVideo() && connected) link.send("release");
}

function setDraft(box) {
  draft = box;
  if (!box) letGo();
  show();
}

async function gather(box) {
  const taken = await link.send("gather", { frame: frame.number, box });
  setDraft(null);
  if (taken) $("name").focus({ preventScroll: true });
}

function showError(text) {
  setText($("error"), `${text[0].toUpperCase()}${text.slice(1)}.`);
  $("error").hidden = false;
  clearTimeout(errorTimer);
  errorTimer = setTimeout(() => ($("error").hidden = true), ERROR_MS);
}

function show() {
  if (!state) return;
  const focused = document.activeElement;
  editor.update(state.editor, state.labels);
  if (draft && (state.editor || state.gathering || state.teaching)) return setDraft(null);
  const photos = state.kind === "photos";
  const cards = {
    start: isVideo() && !draft && !state.editor && !state.gathering && !state.teaching,
    draft,
    gathering: state.gathering && !state.teaching && !state.editor,
    teaching: state.teaching,
    editor: state.editor,
    untaught: state.untaught && !state.teaching && (photos || !state.editor),
    notice: state.notice,
    objects: state.labels.length,
    keep: state.model || state.can_undo || state.marked,
    player: state.kind === "recording" && !state.editor,
    album: photos,
    following: state.following !== "idle" && state.kind !== "show" && !state.editor,
    correct: state.labels.length,
    accept: photos,
    "teach-now": !photos,
    done: !photos,
    download: state.has_file,
    coco: state.marked,
    "threshold-row": state.kind !== "show",
  };
  for (const [id, shown] of Object.entries(cards)) $(id).hidden = !shown;
  stage.drawable = canDraw();
  setText($("title"), state.title);
  setText($("why"), draft || (state.editor && (!photos || state.editor.marks.length)) ? "" : state.why);
  showControls();
  if (state.gathering) showGathering(state.gathering);
  else $("name").value = "";
  showProgress();
  showBoxes();
  showLabels();
  // When the focused control goes away with its card, the keyboard goes on from the card that leads.
  if (focused?.closest("[hidden]")) document.querySelector(".lead:not([hidden]) button:enabled")?.focus({ preventScroll: true });
}

function showControls() {
  const [knows, [index, count]] = [state.labels.length > 0, state.place];
  setText($("start-title"), knows ? "Watching" : "Show it an object");
  setText($("start-text"), knows
    ? "Drag a box around an object to teach it. Choose a tracked one to follow it."
    : "Drag a box around it in the picture, and give it a name. Seconds later it is found and tracked.");
  $("begin").disabled = $("correct").disabled = !frame;
  setText($("pause"), state.paused ? "Play" : "Pause");
  setText($("following-text"), { found: "Following", lost: "Lost; looking for it" }[state.following] ?? "Searching");
  setText($("editor-title"), state.kind === "photos" ? "Label this photo" : "Correct this picture");
  $("teach-now").disabled = !state.untaught || Boolean(state.teaching);
  setText($("untaught-title"), `New marks on ${counted(state.untaught, "picture")}`);
  $("previous").disabled = index === 0;
  $("next").disabled = index + 1 >= count;
  setText($("accept"), index + 1 < count ? "Accept and go on" : "Accept");
  setText($("photos"), String(count));
  $("photo").max = count;
  if ($("photo") !== document.activeElement) $("photo").value = index + 1;
  if (!$("threshold").matches(":active") && !link.isAwaiting("threshold")) $("threshold").value = state.min_score;
  setText($("threshold-value"), Number($("threshold").value).toFixed(2));
  setText($("model"), state.model.split(/[/\\]/).pop() || "None yet");
  $("model").title = state.model;
  $("undo").disabled = !state.can_undo || Boolean(state.teaching);
  const known = new Set([...state.labels, ...(state.editor?.marks ?? []).map(({ label }) => label)]);
  // Not while a name is typed, which would offer its own beginnings.
  if (!document.activeElement?.list) $("known").replaceChildren(...[...known].filter(Boolean).map((label) => new Option(label)));
}

function showGathering({ clip, label, lost, views, variety }) {
  if ($("name") !== document.activeElement && !link.isAwaiting("name")) $("name").value = label;
  const wanted = Object.keys(ADVICE).find((name) => variety[name] < 1);
  let advice = wanted ? `${ADVICE[wanted]} You can teach at any time.` : "That is a good variety. Teach it now.";
  if (state.paused) advice = "Play the recording to gather more views, or teach from these.";
  if (lost) advice = "It is out of sight. Bring it back, or teach from these views.";
  setText($("advice"), advice);
  $("advice").classList.toggle("bad", lost);
  for (const name in ADVICE) $(name).value = variety[name];
  setText($("view-count"), `${counted(views.length, "view")} so far. Drop any bad one with ×.`);
  setChildren($("views"), "view", views, (view) => `${clip} ${view}`, (button, view, index) => {
    button.firstElementChild.src ||= `views/${view}?clip=${clip}`;
    button.setAttribute("aria-label", `Drop view ${index + 1}`);
    button.onclick = () => link.send("drop", { view });
  });
}

function showProgress() {
  const { teaching, notice } = state;
  if (teaching) {
    setText($("teaching-title"), teaching.what);
    setText($("doing"), teaching.doing);
    $("progress").value = teaching.done;
  }
  setText($("notice-text"), notice?.text ?? "");
  $("notice").classList.toggle("bad", notice?.good === false);
  $("notice-lines").replaceChildren(...(notice?.lines ?? []).map((textContent) => Object.assign(document.createElement("li"), { textContent })));
}

function showBoxes() {
  if (editor.picture) return stage.showBoxes(editor.boxes());
  if (draft) return stage.showBoxes([{ key: "draft", box: draft, text: "new object", colour: "#fff", kind: "draft", selected: true }]);
  if (!frame) return stage.showBoxes([]);
  const tracks = frame.tracks.map(({ id, label, score, seen, box, angle }, index) => ({
    key: id ? `track${id}` : `found${index}`,
    text: id ? `${label} ${id}` : `${label} ${score.toFixed(2)}`,
    kind: seen ? "track" : "track unseen",
    colour: colourOf(id),
    id, box, angle,
  }));
  const own = [
    { key: "followed", kind: "followed", box: frame.followed, text: "following" },
    { key: "example", kind: "example", box: state.gathering && frame.example, text: state.gathering?.label || "new object" },
  ];
  stage.showBoxes([...tracks, ...own.map((item) => ({ ...item, colour: "#fff" }))].filter(({ box }) => box));
}

function showLabels() {
  const inView = editor.picture?.marks.filter(({ verdict }) => verdict !== "wrong") ?? frame?.tracks.filter(({ seen }) => seen) ?? [];
  setChildren($("labels"), "label-row", state.labels, (label) => label, (row, label) => {
    const [name, count, forget] = row.children;
    const total = Object.hasOwn(state.counts, label) ? ` · ${state.counts[label]} so far` : "";
    setText(name, label);
    setText(count, `${inView.filter((each) => each.label === label).length} in view${total}`);
    forget.hidden = state.kind === "show";
    forget.disabled = Boolean(state.teaching);
    forget.setAttribute("aria-label", `Forget ${label}`);
    forget.onclick = () => link.send("forget", { label });
  });
}

function showStatus() {
  const isFlowing = connected && frame && !state.editor && !state.paused && performance.now() - frameTime < 2000;
  const delay = frame?.delay ? ` · ${(1000 * frame.delay).toFixed(0)} ms` : "";
  let text = isFlowing ? `${frame.rate.toFixed(0)} fps${delay}` : "No video";
  if (state?.paused || draft || state?.editor) text = state.kind === "photos" ? `${state.marked} labelled` : "Paused";
  setText($("status"), connected ? text : "Not connected");
  $("status").title = isFlowing ? "Frames tracked a second, and the delay from a frame's arrival to this screen" : "";
  $("status").classList.toggle("live", Boolean(isFlowing && !draft));
  setText($("caption"), state?.editor?.name ?? (state?.kind === "recording" ? frame?.name : "") ?? "");
}

const goTo = (index) => editor.isNamed() && link.send("go_to", { index });
const clicks = {
  begin() {
    link.hold(true);
    link.send("hold");
    setDraft(stage.middleBox());
    stage.focus("draft");
  },
  async accept() {
    const [index, count] = state.place;
    if (editor.isNamed() && (await editor.setComplete(true)) && index + 1 < count) goTo(index + 1);
  },
  "use-draft": () => gather(draft),
  "drop-draft": () => setDraft(null),
  "stop-gathering": () => link.send("cancel"),
  "stop-teaching": () => link.send("cancel"),
  correct: () => link.send("correct", { frame: frame.number }),
  done: () => editor.isNamed() && link.send("done"),
  "teach-now": () => editor.isNamed() && link.send("teach_marks"),
  "teach-marks": () => editor.isNamed() && link.send("teach_marks"),
  discard: () => confirm(`Discard the marks on ${counted(state.untaught, "picture")}?`) && link.send("discard_marks"),
  previous: () => goTo(state.place[0] - 1),
  next: () => goTo(state.place[0] + 1),
  pause: () => link.send("play", { how: state.paused ? "resume" : "pause" }),
  step: () => link.send("play", { how: "step" }),
  unfollow: () => link.send("follow", { track: 0 }),
  undo: () => link.send("undo"),
  dismiss: () => link.send("dismiss"),
};
for (const [id, action] of Object.entries(clicks)) $(id).addEventListener("click", action);
$("name").oninput = ({ target }) => link.send("name", { label: target.value });
$("gathering").onsubmit = (event) => {
  event.preventDefault();
  link.send("teach", { label: $("name").value });
};
$("photo").onchange = ({ target }) => target.value && target.reportValidity() && goTo(target.value - 1);
$("threshold").oninput = ({ target }) => setText($("threshold-value"), Number(target.value).toFixed(2));
$("threshold").onchange = ({ target }) => link.send("threshold", { score: Number(target.value) });
document.onkeydown = ({ key }) => {
  if (key === "Escape" && draft) setDraft(null);
};
setInterval(showStatus, STATUS_MS);
