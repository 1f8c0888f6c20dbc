from pathlib import Path

import sonar_atr
from sonar_atr.cli.options import Folder, Seed


def demo(out: Folder = Path("sonar-atr-demo"), seed: Seed = 0) -> None:
    """Train on a simulated survey, and scan another."""
    result = sonar_atr.demo(out, seed=seed)
    print(
        f"Found {result.found} of {result.objects} simulated objects, named {result.named} of them "
        f"correctly, and raised {result.false} false contact(s).\n"
        f"Open {out / 'report.html'}, or run: sonar-atr review {out}"
    )
