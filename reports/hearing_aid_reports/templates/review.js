// Shows one question at a time. Answers are kept in the browser until the listener saves them as a file.
{
  const { subject, subject_sha256, questions } = JSON.parse(document.getElementById("data").textContent);
  const part = (id) => document.getElementById(id);
  const storageKey = `hearing-aid-review-${subject_sha256}`;
  const fresh = () => ({ at: 0, reviewer: "", heard: {}, missed: {}, saved: true });
  const sound = new Sound(showSound, () => say("The audio is missing. Copy the whole folder of this page."));
  let state = fresh();
  let selection, dragFrom, onReference;

  const say = (text) => (part("message").value = text);
  const question = () => questions[state.at];
  const excerpt = () => question().excerpt;
  const length = () => excerpt().end_s - excerpt().start_s;
  const inExcerpt = (time) => Math.min(Math.max(time, excerpt().start_s), excerpt().end_s);
  const percent = (time) => `${(100 * (inExcerpt(time) - excerpt().start_s)) / length()}%`;

  function withStorage(action) {
    try {
      action();
    } catch {
      part("no-storage").hidden = false;
    }
  }

  function keep(changes) {
    Object.assign(state, changes);
    withStorage(() => localStorage.setItem(storageKey, JSON.stringify(state)));
  }

  function box(className, { start_s, end_s }, text) {
    const element = Object.assign(document.createElement("span"), { className: `box ${className}` });
    element.append(Object.assign(document.createElement("i"), { textContent: text }));
    Object.assign(element.style, { left: percent(start_s), right: `calc(100% - ${percent(end_s)})` });
    return element;
  }

  function showBoxes() {
    const { marked } = excerpt();
    part("boxes").replaceChildren(
      ...question().others.map((mark) => box(`other ${mark.kind}`, mark, mark.kind)),
      ...(marked ? [box(`asked ${marked.kind}`, marked, `${marked.kind}?`)] : []),
      ...(state.missed[question().id] ?? []).map((mark) => box(`added ${mark.kind}`, mark, `added ${mark.kind}`)),
      ...(selection ? [box("selection", selection, "H or A")] : []),
    );
  }

  function show() {
    const { recording, ear, start_s, end_s, marked } = excerpt();
    const answered = questions.filter(({ id }) => id in state.heard).length;
    const texts = {
      progress: `${answered} of ${questions.length} answered${state.saved ? "" : ", not yet saved"}`,
      title: `${state.at + 1}. ${marked ? `Is this ${marked.kind}?` : "Is this stretch clean?"}`,
      place: `${recording}${ear ? `, ${ear} ear` : ""}. ${question().why}`,
      start: `${start_s.toFixed(1)} s`,
      end: `${end_s.toFixed(1)} s`,
      top: `0 to ${question().top_hz / 1000} kHz`,
      given: question().id in state.heard ? `Your answer: ${state.heard[question().id]}.` : "",
    };
    for (const [id, text] of Object.entries(texts)) part(id).textContent = text;
    Object.assign(part("bar"), { max: questions.length, value: answered });
    part("picture").src = question().image;
    part("reviewer").value = state.reviewer;
    document.querySelector("[data-key=r]").disabled = !question().reference;
    showBoxes();
  }

  function showSound() {
    part("playhead").style.left = percent(sound.position);
    part("play").textContent = sound.playing ? "Pause" : "Play";
    document.querySelector("[data-key=r]").ariaPressed = onReference;
  }

  function play(at, playing = true) {
    const address = onReference ? question().reference : question().sound;
    sound.cue({ address, offset: -excerpt().start_s, volume: 1 }, at, playing);
  }

  function open(at, playing = true) {
    keep({ at: Math.min(Math.max(at, 0), questions.length - 1) });
    selection = undefined;
    onReference = false;
    say("");
    show();
    play(excerpt().start_s, playing);
  }

  // After the last question, the page goes back to the first one that was passed over.
  function answer(heard) {
    keep({ heard: { ...state.heard, [question().id]: heard }, saved: false });
    const next = state.at + 1 < questions.length ? state.at + 1 : questions.findIndex(({ id }) => !(id in state.heard));
    if (next >= 0) return open(next);
    open(state.at, false);
    say("Every question has an answer. Now save the review.");
  }

  function setMissed(marks) {
    keep({ missed: { ...state.missed, [question().id]: marks }, saved: false });
    selection = undefined;
    show();
  }

  function label(kind) {
    if (!selection) return answer(kind);
    if (selection.end_s - selection.start_s < 0.02) return say("Press M again where the missed event ends.");
    setMissed([...(state.missed[question().id] ?? []), { kind, ...selection }]);
    say(`Added a missed ${kind}. Now answer the question.`);
  }

  function select(from, to) {
    const [start_s, end_s] = [from, to].map((time) => inExcerpt(Number(time.toFixed(3)))).sort((a, b) => a - b);
    selection = { start_s, end_s };
    showBoxes();
  }

  function save() {
    if (!state.reviewer.trim()) {
      part("reviewer").focus();
      return say("Type your name first. It is stored in the review.");
    }
    const unanswered = questions.findIndex(({ id }) => state.missed[id]?.length && !(id in state.heard));
    if (unanswered >= 0) {
      open(unanswered, false);
      return say("You added an event here. Answer this question too, and save again.");
    }
    const answers = questions
      .filter(({ id }) => id in state.heard)
      .map(({ id, excerpt }) => ({ excerpt, heard: state.heard[id], missed: state.missed[id] ?? [] }));
    const review = { format_version: 1, reviewer: state.reviewer, saved: new Date(), subject, subject_sha256, answers };
    const href = URL.createObjectURL(new Blob([JSON.stringify(review, null, 1)], { type: "application/json" }));
    Object.assign(document.createElement("a"), { href, download: "review.json" }).click();
    keep({ saved: true });
    show();
    say("The browser has downloaded review.json.");
  }

  const commands = {
    y: () => answer(excerpt().marked?.kind ?? "nothing"),
    n: () => answer("nothing"),
    h: () => label("howl"),
    a: () => label("alpha"),
    u: () => answer("unsure"),
    m: () => select(selection?.start_s ?? sound.position, sound.position),
    x: () => setMissed(selection ? (state.missed[question().id] ?? []) : []),
    p: () => (sound.playing ? sound.pause() : play(sound.atEnd ? excerpt().start_s : sound.position)),
    r: () => {
      onReference = !onReference && Boolean(question().reference);
      play(sound.atEnd ? excerpt().start_s : sound.position);
    },
    arrowleft: () => open(state.at - 1),
    arrowright: () => open(state.at + 1),
  };
  document.addEventListener("keydown", (event) => {
    if (!(event.target.matches(".volume") && event.key.startsWith("Arrow"))) commands[commandKey(event)]?.();
  });
  document.addEventListener("click", ({ target }) => commands[target.closest("[data-key]")?.dataset.key]?.());

  const plot = part("plot");
  const timeAt = ({ clientX }) => excerpt().start_s + ((clientX - plot.getBoundingClientRect().left) / plot.offsetWidth) * length();
  plot.onpointerdown = (event) => {
    dragFrom = timeAt(event);
    plot.setPointerCapture(event.pointerId);
  };
  plot.onpointermove = (event) => dragFrom !== undefined && select(dragFrom, timeAt(event));
  plot.onlostpointercapture = () => {
    if (!(selection?.end_s - selection?.start_s >= 0.02)) selection = undefined;
    showBoxes();
    play(selection?.start_s ?? dragFrom);
    dragFrom = undefined;
  };
  part("volume").oninput = ({ target }) => (sound.level = Number(target.value));
  part("reviewer").oninput = ({ target }) => keep({ reviewer: target.value });
  part("save").onsubmit = (event) => {
    event.preventDefault();
    part("reviewer").blur();
    save();
  };
  part("again").onclick = () => {
    if (!confirm("Remove all answers from this browser? A saved file is not changed.")) return;
    state = fresh();
    open(0, false);
  };

  withStorage(() => Object.assign(state, JSON.parse(localStorage.getItem(storageKey))));
  open(state.at, false);
}
