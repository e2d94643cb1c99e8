// The controls of each take. One take at a time is current, and the keys act on it.
{
  const LEAD_S = 0.3;
  let take;
  const sound = new Sound(show, () => {
    take.querySelector("output").value = "The audio is missing. Unpack the whole run folder, or run hearing-aid report on it.";
  });

  const trackNamed = (section, name) => section.querySelector(`.tracks [data-name="${name}"]`);
  const chosenTrack = (section) => section.querySelector(".tracks [aria-pressed=true]");
  const positionOf = (section) => (section === take ? sound.position : Number(section.querySelector(".position").value));

  function show() {
    take.style.setProperty("--at", Math.min(sound.position / take.dataset.duration, 1));
    take.querySelector(".position").value = sound.position;
    take.querySelector(".play").textContent = sound.playing ? "Pause" : "Play";
  }

  function showSettings() {
    for (const button of document.querySelectorAll(".loop")) button.ariaPressed = sound.looping;
    for (const slider of document.querySelectorAll(".volume")) slider.value = sound.level;
  }

  function makeCurrent(section) {
    if (section === take) return;
    sound.pause();
    select();
    take?.classList.remove("current");
    take = section;
    take.classList.add("current");
  }

  function select(event) {
    take?.querySelector(".event.playing")?.classList.remove("playing");
    event?.classList.add("playing");
    sound.span = event && [Math.max(event.dataset.start - LEAD_S, 0), Number(event.dataset.end) + LEAD_S];
    if (event) take.querySelector("output").value = event.title;
  }

  function cue(button, at, playing) {
    makeCurrent(button.closest(".take"));
    for (const other of button.parentElement.children) other.ariaPressed = other === button;
    const { address, offset, volume } = button.dataset;
    sound.cue({ address, offset: Number(offset), volume: Number(volume) }, at, playing);
  }

  function seek(section, at) {
    if (!chosenTrack(section)) return;
    select();
    cue(chosenTrack(section), at, section === take && sound.playing);
  }

  function playFrom(section, ear, at, event) {
    if (!chosenTrack(section)) return;
    makeCurrent(section);
    select(event);
    cue(trackNamed(section, ear) ?? chosenTrack(section), Math.max(at - LEAD_S, 0), true);
  }

  function togglePlay(section) {
    if (section === take && sound.playing) return sound.pause();
    const over = section === take && sound.atEnd;
    cue(chosenTrack(section), over ? (sound.span?.[0] ?? 0) : positionOf(section), true);
  }

  // Once an event has been played to its end, a switch plays it again in the new track.
  function switchTo(button) {
    if (!button) return;
    const section = button.closest(".take");
    if (section === take && sound.span && sound.atEnd) cue(button, sound.span[0], true);
    else cue(button, positionOf(section), section === take && sound.playing);
  }

  function switchWithBaseline() {
    const { name } = chosenTrack(take).dataset;
    switchTo(trackNamed(take, name.startsWith("baseline ") ? name.replace("baseline ", "") : `baseline ${name}`));
  }

  function toggleLoop() {
    sound.looping = !sound.looping;
    showSettings();
    if (sound.looping && sound.span && !sound.playing) togglePlay(take);
  }

  function listen({ test, take: id, ear, at }) {
    goTo(document.getElementById(`test-${test}`));
    const section = document.getElementById(id);
    section.closest("details").open = true;
    section.scrollIntoView({ block: "center" });
    section.querySelector(".play")?.focus({ preventScroll: true });
    const events = [...section.querySelectorAll(`[data-ear="${ear}"] .event`)];
    const event = events.find((one) => one.dataset.start === at);
    playFrom(section, ear, Number(at), event);
  }

  document.addEventListener("click", ({ target, clientX }) => {
    const section = target.closest(".take");
    if (target.matches(".listen")) listen(target.dataset);
    else if (target.matches(".event")) playFrom(section, target.parentElement.dataset.ear, target.dataset.start, target);
    else if (target.matches(".play")) togglePlay(section);
    else if (target.matches(".loop")) toggleLoop();
    else if (target.matches(".tracks button")) switchTo(target);
    else if (section && target.closest(".plot")) {
      const { left, width } = target.closest(".plot").getBoundingClientRect();
      seek(section, ((clientX - left) / width) * section.dataset.duration);
    }
  });
  document.addEventListener("input", ({ target }) => {
    if (target.matches(".position")) seek(target.closest(".take"), Number(target.value));
    if (target.matches(".volume")) {
      sound.level = Number(target.value);
      showSettings();
    }
  });
  document.addEventListener("keydown", (event) => {
    if (!take?.checkVisibility()) return;
    const key = commandKey(event);
    if (key === "p") togglePlay(take);
    else if (key === "l") toggleLoop();
    else if (key === "b") switchWithBaseline();
    else if (/^[1-9]$/.test(key)) switchTo(take.querySelector(".tracks").children[key - 1]);
  });

  // The sound stops when its Pause button is hidden, or the reader goes back.
  const pauseIfHidden = () => take?.closest("details:not([open]), [hidden]") && sound.pause();
  for (const item of document.querySelectorAll(".item")) item.addEventListener("toggle", showSettings);
  document.addEventListener("toggle", pauseIfHidden, true);
  document.addEventListener("input", pauseIfHidden);
  addEventListener("popstate", () => sound.pause());
}
