// Plays one track at a time. Positions are in the recording's time, and each track has an offset from it.
class Sound {
  #audio = document.querySelector("audio");
  #copies = new Map();
  #level = 0.4;
  #request;
  #timer;
  track;
  playing = false;
  // With a span of [start, end], playing stops at its end, or begins again if looping is on.
  span;
  looping = false;

  constructor(onchange, onerror) {
    this.onchange = onchange;
    this.#audio.onerror = this.onerror = () => {
      this.pause();
      onerror();
    };
  }

  get position() {
    return this.#request?.at ?? this.#audio.currentTime - this.track.offset;
  }

  get atEnd() {
    return !this.#request && (this.#audio.ended || this.position >= this.span?.[1]);
  }

  get level() {
    return this.#level;
  }

  set level(level) {
    this.#level = level;
    this.#audio.volume = level * (this.track?.volume ?? 1);
  }

  async cue(track, at, playing) {
    const request = (this.#request = { at });
    this.pause();
    this.track = track;
    this.playing = playing;
    this.onchange();
    const source = await this.#source(track.address).catch(this.onerror);
    if (request !== this.#request || !source) return;
    if (this.#audio.getAttribute("src") !== source) this.#audio.src = source;
    this.level = this.#level;
    this.#audio.currentTime = Math.max(at + track.offset, 0);
    this.#request = undefined;
    if (!this.playing) return;
    // A later click cancels this request, which is no fault. A file that cannot be played raises "error".
    this.#audio.play().catch(() => {});
    this.#timer = setInterval(() => this.#follow(), 25);
  }

  pause() {
    clearInterval(this.#timer);
    this.#audio.pause();
    this.playing = false;
    if (this.track) this.onchange();
  }

  #follow() {
    if (!this.atEnd) this.onchange();
    else if (this.looping) this.cue(this.track, this.span?.[0] ?? 0, true);
    else this.pause();
  }

  // A browser cannot seek in a file from a server without range requests, so it gets a copy in memory.
  async #source(address) {
    if (location.protocol === "file:") return address;
    if (!this.#copies.has(address)) {
      const response = await fetch(address);
      if (!response.ok) throw new Error(response.statusText);
      this.#copies.set(address, URL.createObjectURL(await response.blob()));
    }
    return this.#copies.get(address);
  }
}

// Returns the key, unless it is held down, is part of a shortcut or is being typed into a field.
function commandKey(event) {
  const typing = event.target.matches("select, input:not([type=range])");
  return typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey ? "" : event.key.toLowerCase();
}
