"""How the network's outputs stand for objects.

Each output cell says how near it is to an object's centre, and votes for that object's class and
boxes. A detection is the mean of the votes that agree.
"""

import math
from collections.abc import Sequence

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import OrientedBox, UprightBox, direction
from sonar_atr.core.targets import Target
from sonar_atr.features.starter.layers import STRIDE

# A cell's values. In a vote or a row of truth, CENTRES and SIZES are pixels and log pixels.
# In the network's output they are relative to the cell, in units of OFFSET_PX and SIZE_PX.
PRESENCE = 0
CENTRES = slice(1, 5)  # x, y of the upright box, then of the oriented box
SIZES = slice(5, 9)  # width and height of the upright box, length and width of the oriented one
AXIS = slice(9, 11)  # The direction of twice the angle, which is the same for bow and stern.
BOW = slice(11, 13)  # The direction of the angle.
CLASSES = slice(13, None)
OFFSET_PX, SIZE_PX = 16.0, 40.0

# A row of truth has a presence of 1 for a target (less if its box is only rough) and 0 for an
# empty slot, or one of these:
IGNORED = -1  # A region that is neither target nor background.
UNJUDGED = -2  # The same, but for the targets and rejected boxes in it.
REJECTED = -3

_LEAST_PRESENCE = 0.06


def truth_row(target: Target, classes: Sequence[str]) -> Array:
    """What the cells on a target should say. Directions that its label lacks are 0, 0."""
    x, y, width, height = target.bbox
    box = target.box
    if not target.is_oriented:
        box = OrientedBox(x + width / 2, y + height / 2, height, width, 0)
    elif box.width > box.length and not target.has_heading:
        box = OrientedBox(box.x, box.y, box.width, box.length, box.angle_deg + 90)
    row = np.zeros(CLASSES.start + len(classes), np.float32)
    row[PRESENCE] = 1
    row[CENTRES] = x + width / 2, y + height / 2, box.x, box.y
    row[SIZES] = [math.log(max(side, 1)) for side in (width, height, box.length, box.width)]
    row[AXIS] = direction(2 * box.angle_deg) * target.is_oriented
    row[BOW] = direction(box.angle_deg) * target.has_heading
    row[CLASSES][classes.index(target.label)] = 1
    return row


def region_row(kind: int, box: OrientedBox, classes: Sequence[str]) -> Array:
    """The truth of a region that is IGNORED, UNJUDGED or REJECTED."""
    row = truth_row(Target(label=classes[0], box=box, bbox=(0, 0, 1, 1)), classes)
    row[PRESENCE] = kind
    return row


def votes_of(outputs: Array, zoom: Array) -> Array:
    """The votes of the cells that may lie on an object, for a frame enlarged by `zoom` in x, y."""
    rows, cols = np.nonzero(outputs[..., PRESENCE] > math.log(_LEAST_PRESENCE))
    votes = outputs[rows, cols].astype(float)
    cells = (np.column_stack([cols, rows, cols, rows]) + 0.5) * STRIDE
    votes[:, PRESENCE] = 1 / (1 + np.exp(-votes[:, PRESENCE]))
    votes[:, CENTRES] = (cells + votes[:, CENTRES] * OFFSET_PX) / [*zoom, *zoom]
    votes[:, SIZES] = votes[:, SIZES].clip(-4, 4) + math.log(SIZE_PX / zoom[0])
    odds = np.exp(votes[:, CLASSES] - votes[:, CLASSES].max(axis=1, keepdims=True))
    votes[:, CLASSES] = odds / odds.sum(axis=1, keepdims=True)
    return votes


def mirror(votes: Array, axis: int, extent: float) -> None:
    """Take votes back from a frame that was flipped in x (`axis` 0) or y, and is `extent` long."""
    votes[:, CENTRES][:, axis::2] = extent - votes[:, CENTRES][:, axis::2]
    votes[:, [AXIS.start, BOW.start + axis]] *= -1


def transpose(votes: Array) -> None:
    """Take votes back from a frame whose rows and columns had changed places."""
    for first in (CENTRES.start, CENTRES.start + 2, SIZES.start, BOW.start):
        votes[:, [first, first + 1]] = votes[:, [first + 1, first]]
    votes[:, AXIS.start + 1] *= -1


def agreed(
    views: Sequence[Array],
    least_presence: float,
    least_iou: float,
    counted: int | None = None,
    trust: Array | float = 1.0,
) -> list[Array]:
    """The mean of each group of votes that mark one box, for groups that reach `least_presence`.

    Its presence is the mean, over the views of the frame, of each view's strongest vote. Only
    the best so many views are `counted`, if not all. A vote whose box has little `trust` adds its
    presence to a group, but hardly moves the box, and a group of such votes alone is weak.
    """
    votes = np.concatenate(views)
    view = np.repeat(np.arange(len(views)), [len(each) for each in views])
    centres, sizes = votes[:, CENTRES][:, :2], np.exp(votes[:, SIZES][:, :2])
    low, high, areas = centres - sizes / 2, centres + sizes / 2, sizes.prod(axis=1)
    say = votes[:, PRESENCE] * trust
    # Only the rows near a box are tried, or a long picture of rough ground would take for ever.
    by_row, reach = np.argsort(centres[:, 1]), sizes[:, 1] * (1 + 1 / least_iou) / 2
    firsts, lasts = np.searchsorted(centres[by_row, 1], centres[:, 1] + [-reach, reach])
    is_free, groups = np.ones(len(votes), bool), []
    for best in np.argsort(-say, kind="stable")[: np.count_nonzero(say >= least_presence)].tolist():
        if not is_free[best]:
            continue
        near = by_row[firsts[best] : lasts[best]]
        near = near[is_free[near]]
        sides = np.minimum(high[near], high[best]) - np.maximum(low[near], low[best])
        shared = np.maximum(sides[:, 0], 0) * np.maximum(sides[:, 1], 0)
        members = near[(shared > least_iou * (areas[near] + areas[best] - shared)) | (near == best)]
        is_free[members] = False
        presence = votes[members, PRESENCE]
        mean = say[members] ** 2 @ votes[members] / (say[members] ** 2).sum()
        strongest = np.zeros(len(views))
        np.maximum.at(strongest, view[members], presence)
        mean[PRESENCE] = min(np.sort(strongest)[::-1][:counted].mean(), say[best])
        groups.append(mean)
    return groups


def boxes_of(vote: Array, has_heading: bool) -> tuple[OrientedBox, UprightBox]:
    """A vote's oriented and upright boxes."""
    middle_x, middle_y, x, y = vote[CENTRES].tolist()
    wide, high, length, width = np.exp(vote[SIZES]).tolist()
    angle_deg = math.degrees(math.atan2(vote[AXIS][0], -vote[AXIS][1])) / 2 % 180
    if has_heading and direction(angle_deg) @ vote[BOW] < 0:
        angle_deg += 180
    bbox = (middle_x - wide / 2, middle_y - high / 2, wide, high)
    return OrientedBox(x, y, length, width, angle_deg), bbox
