// One audio element serves every take. Positions are in the recording's time; each track has an offset from it.
{
  const LEAD_S = 0.3;
  const audio = document.querySelector("audio");
  let take, track, stopAt;
  let level = 0.4;

  const position = () => audio.currentTime - Number(track.dataset.offset);
  const trackOf = (section, name) => section.querySelector(`.tracks [data-name="${name}"]`);
  const chosenTrack = (section) => section.querySelector(".tracks [aria-pressed=true]");
  const positionOf = (section) => (section === take ? position() : Number(section.querySelector(".position").value));

  function show() {
    const at = position();
    take.style.setProperty("--at", Math.min(at / take.dataset.duration, 1));
    take.querySelector(".position").value = at;
    take.querySelector(".play").textContent = audio.paused ? "Play" : "Pause";
  }

  function follow() {
    if (position() >= stopAt) {
      audio.pause();
      stopAt = undefined;
    }
    show();
    if (!audio.paused) requestAnimationFrame(follow);
  }

  function cue(button, at, playing) {
    if (!button) return;
    const section = button.closest(".take");
    audio.pause();
    if (take && take !== section) {
      show();
      take.classList.remove("current");
      stopAt = undefined;
    }
    take = section;
    take.classList.add("current");
    for (const other of button.parentElement.children) other.ariaPressed = other === button;
    if (button !== track) audio.src = button.dataset.address;
    track = button;
    audio.volume = level * track.dataset.volume;
    audio.currentTime = Math.max(at + Number(track.dataset.offset), 0);
    // A later click cancels this request, which is no fault. A file that cannot be played raises "error".
    if (playing) audio.play().catch(() => {});
    show();
  }

  function seek(section, at) {
    stopAt = undefined;
    cue(chosenTrack(section), at, section === take && !audio.paused);
  }

  function playEvent(section, event) {
    cue(trackOf(section, event.parentElement.dataset.ear), event.dataset.start - LEAD_S, true);
    if (section !== take) return;
    stopAt = Number(event.dataset.end) + LEAD_S;
    document.querySelector(".event.playing")?.classList.remove("playing");
    event.classList.add("playing");
    section.querySelector("output").value = event.title;
  }

  function togglePlay(section) {
    const ended = section === take && audio.ended;
    cue(chosenTrack(section), ended ? 0 : positionOf(section), section !== take || audio.paused);
  }

  function listen({ recording, ear, at }) {
    const section = [...document.querySelectorAll(".take")].find((one) => one.dataset.recording === recording);
    if (!section) return;
    Object.assign(section.closest(".item"), { open: true, hidden: false });
    section.scrollIntoView({ block: "center" });
    section.querySelector(".play")?.focus({ preventScroll: true });
    stopAt = undefined;
    cue(trackOf(section, ear), at - LEAD_S, true);
  }

  document.addEventListener("click", ({ target, clientX }) => {
    const section = target.closest(".take");
    if (target.matches(".listen")) listen(target.dataset);
    else if (target.matches(".event")) playEvent(section, target);
    else if (target.matches(".play")) togglePlay(section);
    else if (target.matches(".tracks button")) cue(target, positionOf(section), section === take && !audio.paused);
    else if (target.closest(".plot")) {
      const { left, width } = target.closest(".plot").getBoundingClientRect();
      seek(section, ((clientX - left) / width) * section.dataset.duration);
    }
  });
  document.addEventListener("input", ({ target }) => {
    if (target.matches(".position")) seek(target.closest(".take"), Number(target.value));
    if (target.matches(".volume")) {
      level = Number(target.value);
      for (const slider of document.querySelectorAll(".volume")) slider.value = level;
      if (track) audio.volume = level * track.dataset.volume;
    }
  });
  audio.onplay = follow;
  audio.onerror = () => {
    take.querySelector("output").value = "The audio is missing. Unpack the whole run folder, or run hearing-aid report on it.";
  };
}
