// Oriented boxes as four [x, y] corners, clockwise from the bow's left, and their handles.

export const add = ([x, y], [u, v], times = 1) => [x + u * times, y + v * times];
export const distance = (a, b) => Math.hypot(...add(a, b, -1));
export const middle = (a, b) => add(a, add(b, a, -1), 0.5);
export const centre = (corners) => middle(corners[0], corners[2]);

function starboard(stern, bow) {
  const length = distance(stern, bow) || 1;
  return [(stern[1] - bow[1]) / length, (bow[0] - stern[0]) / length];
}

/** How far `point` lies to starboard of the line from stern to bow. */
export function abeam(stern, bow, point) {
  const [right, offset] = [starboard(stern, bow), add(point, stern, -1)];
  return right[0] * offset[0] + right[1] * offset[1];
}

/** The box along an axis, with its sides at `left` and `right` to starboard of it. */
export function along(stern, bow, left, right) {
  const side = starboard(stern, bow);
  const [low, high] = [Math.min(left, right), Math.max(left, right)];
  return [add(bow, side, low), add(bow, side, high), add(stern, side, high), add(stern, side, low)];
}

export function handles([a, b, c, d]) {
  return { bow: middle(a, b), stern: middle(c, d), right: middle(b, c), left: middle(d, a), centre: middle(a, c) };
}

/** The box after one of its handles moved to `point`. */
export function dragged(corners, handle, point) {
  const at = handles(corners);
  const half = distance(at.left, at.right) / 2;
  switch (handle) {
    case "bow": return along(at.stern, point, -half, half);
    case "stern": return along(point, at.bow, -half, half);
    case "left": return along(at.stern, at.bow, abeam(at.stern, at.bow, point), half);
    case "right": return along(at.stern, at.bow, -half, abeam(at.stern, at.bow, point));
    default: return corners.map((corner) => add(corner, add(point, at.centre, -1)));
  }
}

export function contains(corners, point) {
  const sides = corners.map((corner, i) => abeam(corner, corners[(i + 1) % 4], point));
  return sides.every((side) => side >= 0) || sides.every((side) => side <= 0);
}
