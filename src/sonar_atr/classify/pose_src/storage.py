"""An expert's arrays in a model file. The names are the file's format: do not change them."""

import numpy as np

from sonar_atr.classify.fusion import Fusion
from sonar_atr.classify.pose_src.expert import Expert
from sonar_atr.classify.pose_src.patches import PatchDictionary
from sonar_atr.classify.pose_src.pose_search import PoseDictionary
from sonar_atr.classify.pose_src.quality import Quality
from sonar_atr.classify.pose_src.references import References
from sonar_atr.classify.pose_src.rejection import Rejection
from sonar_atr.core.arrays import Array

_PREFIXES = {Quality.CLEAR: "clear.", Quality.NOISY: "noisy.", Quality.BLURRED: "blurred."}


def expert_arrays(expert: Expert) -> dict[str, Array]:
    references, rejection = expert.references, expert.rejection
    poses, patches = references.pose_dictionary, references.patch_dictionary
    arrays = {
        "sources.condition": np.array(references.quality),
        "sources.targets": references.class_ids,
        "sources.dictionary.mean": poses.mean,
        "sources.dictionary.projection": poses.projection,
        "sources.dictionary.turn_costs": poses.turn_costs,
        "sources.dictionary.atoms": poses.atoms,
        "sources.patches.fields": patches.fields,
        "sources.patches.pixels": patches.pixels,
        "sources.likeness": references.likeness,
        "sources.embeddings": references.embeddings,
        "sources.ridge_weights": references.ridge_weights,
        **expert.fusion.arrays(),
        "rejection.levels": rejection.levels,
        "rejection.deviations": rejection.deviations,
        "rejection.shares": rejection.sample_weights,
        "rejection.cosine_weights": rejection.cosine_weights,
        "rejection.usual_cosine": np.array(rejection.usual_cosine),
        "rejection.enough_tail": np.array(rejection.enough_tail),
    }
    return {_PREFIXES[references.quality] + name: array for name, array in arrays.items()}


def stored_expert(arrays: dict[str, Array], quality: Quality) -> Expert:
    """The inverse of `expert_arrays`, from among all of a model's arrays."""
    prefix = _PREFIXES[quality]
    own = {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
    references = References(
        quality=quality,
        class_ids=own["sources.targets"],
        pose_dictionary=PoseDictionary(
            mean=own["sources.dictionary.mean"],
            projection=own["sources.dictionary.projection"],
            turn_costs=own["sources.dictionary.turn_costs"],
            atoms=own["sources.dictionary.atoms"],
        ),
        patch_dictionary=PatchDictionary(
            fields=own["sources.patches.fields"], pixels=own["sources.patches.pixels"]
        ),
        likeness=own["sources.likeness"],
        embeddings=own["sources.embeddings"],
        ridge_weights=own["sources.ridge_weights"],
    )
    rejection = Rejection(
        levels=own["rejection.levels"],
        deviations=own["rejection.deviations"],
        sample_weights=own["rejection.shares"],
        cosine_weights=own["rejection.cosine_weights"],
        usual_cosine=float(own["rejection.usual_cosine"]),
        enough_tail=float(own["rejection.enough_tail"]),
    )
    return Expert(references, Fusion.from_arrays(own), rejection)
