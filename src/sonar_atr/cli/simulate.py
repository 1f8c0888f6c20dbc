from typing import Annotated, Literal

from typer import Option, Typer

from sonar_atr.cli.options import Folder, Seed

app = Typer(help="Make labelled synthetic sonar data.", no_args_is_help=True, rich_markup_mode=None)

Count = Annotated[int, Option("--count", "-n", min=1, max=100_000, help="How many frames.")]
Shapes = Annotated[
    str, Option(help="Any of block, cone, cylinder, sphere, pipe, torus, hull, with commas.")
]
Seabed = Annotated[
    str,
    Option(
        help="Any of sand, ripples, mud, rock, gravel, holes, boulders, weed, reef, banks and "
        "trawled, with commas."
    ),
]
Headings = Annotated[
    tuple[float, float],
    Option(metavar="FROM TO", min=-360, max=720, help="Degrees clockwise from image-up."),
]
Rocks = Annotated[int, Option(min=0, max=100_000, help="Unlabelled rocks, as clutter.")]
Size = Annotated[tuple[int, int], Option(metavar="ROWS COLUMNS", help="The size of a frame.")]
Resolution = Annotated[float, Option(min=0.01, max=1, help="Metres a pixel.")]

_SMALL_SHAPES = "block,cone,cylinder,sphere,pipe,torus"
_SOFT_SEABEDS = "sand,ripples,mud"


@app.command()
def frames(
    out: Folder,
    count: Count = 100,
    sonar: Literal["side-scan", "forward-looking"] = "side-scan",
    shapes: Shapes = _SMALL_SHAPES,
    seabed: Seabed = _SOFT_SEABEDS,
    headings: Headings = (0, 360),
    targets: Annotated[
        tuple[int, int], Option(metavar="FEWEST MOST", min=0, max=1000, help="Objects a frame.")
    ] = (1, 3),
    rocks: Rocks = 0,
    size: Size = (320, 480),
    resolution: Resolution = 0.06,
    seed: Seed = 0,
) -> None:
    """PNG frames with COCO labels, to train a detector."""
    from sonar_atr.workflows.simulate import simulate_frames

    labels = simulate_frames(
        out,
        count,
        sonar=sonar,
        shapes=_names(shapes),
        seabed=_names(seabed),
        headings_deg=headings,
        targets=targets,
        rocks=rocks,
        size=size,
        resolution_m=resolution,
        seed=seed,
    )
    print(labels)


@app.command()
def chips(
    out: Folder,
    count: Annotated[int, Option("--count", "-n", min=1, max=20_000, help="Chips a class.")] = 25,
    shapes: Shapes = "block,cone,cylinder,sphere",
    seabed: Seabed = _SOFT_SEABEDS,
    headings: Headings = (0, 360),
    seed: Seed = 0,
) -> None:
    """A folder of chips for each shape, to train a classifier."""
    from sonar_atr.workflows.simulate import simulate_chips

    names, seabeds = _names(shapes), _names(seabed)
    print(
        simulate_chips(out, count, shapes=names, seabed=seabeds, headings_deg=headings, seed=seed)
    )


@app.command()
def survey(
    out: Folder,
    lines: Annotated[int, Option(min=1, max=1000, help="Parallel lines, 55 m apart.")] = 3,
    pings: Annotated[int, Option(min=2, max=200_000, help="Pings a line, 0.15 m apart.")] = 1000,
    samples: Annotated[int, Option(min=16, max=16_384, help="Samples a side, over 60 m.")] = 1024,
    objects: Annotated[int, Option(min=0, max=10_000, help="Objects in all.")] = 12,
    shapes: Shapes = _SMALL_SHAPES,
    seabed: Seabed = "sand",
    rocks: Rocks = 0,
    seed: Seed = 0,
) -> None:
    """Side-scan XTF lines with navigation, and the objects' true positions."""
    from sonar_atr.workflows.simulate import simulate_survey

    folder = simulate_survey(
        out,
        lines=lines,
        pings=pings,
        samples=samples,
        objects=objects,
        shapes=_names(shapes),
        seabed=_names(seabed),
        rocks=rocks,
        seed=seed,
    )
    print(folder)


@app.command()
def clip(
    out: Folder,
    count: Count = 40,
    shapes: Shapes = "hull",
    targets: Annotated[int, Option(min=0, max=1000, help="Objects in all.")] = 1,
    seabed: Seabed = "sand",
    rocks: Rocks = 0,
    rate: Annotated[float, Option(min=0.01, max=1000, help="Frames a second.")] = 10,
    speed: Annotated[float, Option(min=0, max=10, help="Metres a second.")] = 0.5,
    turn: Annotated[float, Option(min=-90, max=90, help="Degrees a second to starboard.")] = 2,
    seed: Seed = 0,
) -> None:
    """Forward-looking frames from a moving vehicle, with its poses."""
    from sonar_atr.workflows.simulate import simulate_clip

    folder = simulate_clip(
        out,
        count,
        shapes=_names(shapes),
        targets=targets,
        seabed=_names(seabed),
        rocks=rocks,
        rate_hz=rate,
        speed_m_s=speed,
        turn_deg_s=turn,
        seed=seed,
    )
    print(folder)


def _names(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()
