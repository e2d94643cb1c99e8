"""`hearing-aid volume`: learning the volume that a wearer prefers."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hearing_aid.errors import HearingAidError

app = typer.Typer(name="volume")

Speech = Annotated[
    list[Path] | None, typer.Option(help="Clean speech, files or folders.", show_default="built in")
]
Noise = Annotated[list[Path] | None, typer.Option(help="Noises, files or folders.", show_default="built in")]
Results = Annotated[Path, typer.Option(help="Folder for the results.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32)]
Hearing = Annotated[str, typer.Option(help="N1 to N7, S1 to S3, or a TOML or CSV file.")]
Side = Annotated[Literal["left", "right"] | None, typer.Option(help="Needed where the two ears differ.")]
Model = Annotated[Path | None, typer.Option(help="A volume model.", show_default="the shipped one")]


@app.callback(invoke_without_command=True)
def zhou(
    context: typer.Context,
    speech: Speech = None,
    out: Results = Path("volume-results"),
    repetitions: Annotated[int, typer.Option(min=1, max=1000)] = 100,
    clip_s: Annotated[float, typer.Option(min=2, max=120, help="Length of each of the 12 clips.")] = 30,
    seed: Seed = 0,
) -> None:
    """Learn the volume that a wearer prefers. On its own, rerun the experiment of Zhou et al."""
    if context.invoked_subcommand:
        if any(context.get_parameter_source(name).name != "DEFAULT" for name in context.params):  # type: ignore[union-attr]
            raise HearingAidError(f"put the options after `{context.invoked_subcommand}`")
        return
    from hearing_aid.files import write_text
    from hearing_aid_models.volume import cards, clips, experiments
    from hearing_aid_reports.volume_figure import write_volume_figure
    from hearing_aid_scenarios import SPEECH

    voices = clips.read_clips(speech or SPEECH)
    out.mkdir(parents=True, exist_ok=True)
    outcome = experiments.zhou_experiment(voices, seed, _progress, repetitions, clip_s)
    write_text(out / "zhou.json", outcome.model_dump_json(indent=1))
    write_volume_figure(out / "zhou.png", {name: s.mse_by_repetition for name, s in outcome.scores.items()})
    typer.echo(cards.table(outcome))
    typer.echo("\nZhou et al. report 1.4 (CSII) and 1.3 (conventional), for another wearer and other speech.")
    typer.echo(f"Figure: {out / 'zhou.png'}")


@app.command()
def wide(
    speech: Speech = None,
    noise: Noise = None,
    test_speech: Annotated[list[Path] | None, typer.Option(show_default="a quarter of the speakers")] = None,
    test_noise: Annotated[list[Path] | None, typer.Option(show_default="a quarter of the noises")] = None,
    out: Results = Path("volume-results"),
    sounds: Annotated[
        int, typer.Option(min=20, max=20_000, help="Training mixtures, each heard ten ways.")
    ] = 3000,
    seed: Seed = 0,
) -> None:
    """Compare the learners over noises, levels and audiograms, on unseen speakers, and save ours."""
    import shlex

    from hearing_aid.files import write_text
    from hearing_aid_models.volume import cards, clips, experiments
    from hearing_aid_models.volume.learner import VolumeLearner
    from hearing_aid_scenarios import NOISES, SPEECH

    voices, test_voices = clips.training_and_test(speech or SPEECH, test_speech, seed)
    noises, test_noises = clips.training_and_test(noise or NOISES, test_noise, seed)
    out.mkdir(parents=True, exist_ok=True)
    outcome, network = experiments.wide_experiment(
        (voices, noises), (test_voices, test_noises), seed, _progress, sounds
    )
    given = {"speech": speech, "noise": noise, "test-speech": test_speech, "test-noise": test_noise}
    options = [f"--{name}={path.as_posix()}" for name, paths in given.items() for path in paths or ()]
    command = shlex.join(["hearing-aid", "volume", "wide", *options, f"--sounds={sounds}", f"--seed={seed}"])
    write_text(out / "wide.json", outcome.model_dump_json(indent=1))
    VolumeLearner(network).save(out / "volume.safetensors", cards.general_card(outcome, command))
    typer.echo(f"{cards.table(outcome)}\n\nModel: {out / 'volume.safetensors'}")


@app.command()
def learn(
    log: Annotated[Path, typer.Argument(help="CSV with the columns sound, level_db_spl and volume_db.")],
    audiogram: Hearing,
    out: Annotated[Path, typer.Option(help="The model to write, NAME.safetensors.")],
    ear: Side = None,
    full_scale_db_spl: Annotated[
        float | None, typer.Option(min=40, max=160, help="The level of an RMS of 1, for rows with no level.")
    ] = None,
    model: Model = None,
) -> None:
    """Learn one wearer's preference from a log of sounds and the volumes chosen for them."""
    from hearing_aid.audiogram_files import load_audiogram
    from hearing_aid_models.volume import cards
    from hearing_aid_models.volume.learner import load_learner
    from hearing_aid_models.volume.log import read_log

    if out.suffix.lower() != ".safetensors":
        raise HearingAidError(f"{out}: name the model NAME.safetensors")
    hearing = load_audiogram(audiogram, ear)
    inputs, chosen_db = read_log(log, hearing, full_scale_db_spl)
    learner, mse_db2 = load_learner(model).personalised(inputs, chosen_db)
    result = cards.personal_result(chosen_db, mse_db2)
    learner.save(out, cards.personal_card(log.name, hearing, result))
    typer.echo(f"{result}\nModel: {out}")


@app.command()
def predict(
    sound: Path,
    level_db_spl: Annotated[float, typer.Option(min=0, max=140, help="Of the sound, at the head.")],
    audiogram: Hearing,
    ear: Side = None,
    model: Model = None,
) -> None:
    """Print the gain that is preferred for a sound."""
    from hearing_aid.audiogram_files import load_audiogram
    from hearing_aid_models.volume.clips import read_sound
    from hearing_aid_models.volume.learner import load_learner

    heard = read_sound(sound).at_level(level_db_spl)
    typer.echo(f"{load_learner(model).preferred_gain_db(heard, load_audiogram(audiogram, ear)):.1f} dB")


def _progress(steps: Sequence[Any], description: str) -> Iterable[Any]:
    from rich.console import Console
    from rich.progress import track

    return track(steps, description, console=Console(stderr=True), transient=True)
