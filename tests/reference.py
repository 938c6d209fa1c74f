"""The thesis in naive float64 NumPy: one window, one pair and one subset at a time.

Nothing here imports fkjax. Numbers in brackets are the thesis's equations.
"""

import itertools

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist, pdist

TABLE_5_1 = {
    1: [(6, 8), (12, 16), (24, 32)],
    2: [(8, 10), (16, 20), (32, 40)],
    3: [(12, 16), (24, 32), (48, 64)],
}


def oval(height, width):
    mask = np.zeros((height, width), bool)
    for row, column in np.ndindex(height, width):
        down, across = row + 0.5 - height / 2, column + 0.5 - width / 2
        mask[row, column] = np.hypot(down / height, across / width) <= 0.5
    return mask


def equalise(image, mask):
    inside = np.sort(image[mask])
    return np.where(mask, np.searchsorted(inside, image, side="right") / len(inside), 0)


def normalise(image, mask):
    image = np.asarray(image, float)
    return np.where(mask, (image - image[mask].mean()) / image[mask].std(), 0)


def halve(image):
    taps = np.array([1, 4, 6, 4, 1]) / 16
    return ndimage.correlate(np.asarray(image, float), np.outer(taps, taps), mode="mirror")[
        ::2, ::2
    ]


def pyramids(images):
    """Section 5.3: the images at each of the levels 1, 2 and 3."""
    mask = oval(*images.shape[1:])
    levels = {3: np.stack([normalise(equalise(image, mask), mask) for image in images])}
    for level in (2, 1):
        levels[level] = np.stack([halve(image) for image in levels[level + 1]])
    return levels


def corners(size, window, stride=1):
    return list(itertools.product(*(range(0, size[i] - window[i] + 1, stride) for i in (0, 1))))


def cut(maps, corner, window):
    (top, left), (rows, columns) = corner, window
    return np.asarray(maps, float)[:, top : top + rows, left : left + columns].reshape(
        len(maps), -1
    )


def kernel(x, y, corner, window, sigma, correction=1.0):
    """(3.31) and (4.4)."""
    distances = cdist(cut(x, corner, window), cut(y, corner, window), "sqeuclidean")
    return np.exp(-distances / (2 * sigma**2) * correction)


def all_kernels(maps, window, sigma, stride=1, correction=1.0):
    places = corners(maps.shape[1:], window, stride)
    return np.stack([kernel(maps, maps, c, window, sigma, correction) for c in places])


def mean_distance(maps, corner, window):
    return pdist(cut(maps, corner, window), "sqeuclidean").mean()


def correction(size, window, first_size, first_window):
    """(4.5)."""
    return np.sqrt(np.prod(first_size) / np.prod(size) * np.prod(first_window) / np.prod(window))


def class_means(matrix, labels):
    """The numerator and the denominator of (5.2), [2, classes]."""
    members = [labels == name for name in np.unique(labels)]
    return np.array([[matrix[m][:, m].mean(), matrix[m][:, ~m].mean()] for m in members]).T


def kernel_criterion(matrix, labels):
    """(5.1)."""
    within, between = class_means(matrix, labels)
    return np.mean(within / between)


def alignment(matrix, labels):
    centring, apart = np.eye(len(labels)) - 1 / len(labels), ~np.eye(len(labels), dtype=bool)
    a, b = ((centring @ m @ centring)[apart] for m in (matrix, labels[:, None] == labels))
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def gda(matrix, labels, rows):
    """(3.29), (3.30) and (3.24): the projections of kernel `rows` [any, images]."""
    centring = np.eye(len(labels)) - 1 / len(labels)
    centred = centring @ matrix @ centring
    values, vectors = np.linalg.eigh(centred)
    kept = values > values.max() / 1000
    values, vectors = values[kept], vectors[:, kept]
    same = labels[:, None] == labels
    ratios, betas = np.linalg.eigh(vectors.T @ (same / same.sum(1)) @ vectors)
    directions = []
    for ratio, beta in list(zip(ratios, betas.T, strict=True))[::-1][: len(set(labels)) - 1]:
        alpha = vectors @ (beta / values)
        for tied, other in directions:
            if tied - ratio < 3e-4:
                alpha = alpha - other * (other @ centred @ alpha)
        directions.append((ratio, alpha / np.sqrt(alpha @ centred @ alpha)))
    return (rows - matrix.mean(0)) @ centring @ np.array([a for _, a in directions]).T


def projection_criterion(matrix, labels, ridge=1e-4):
    """(3.32) to (3.35), with the class means subtracted in (3.34)."""
    points = gda(matrix, labels, matrix)
    means = np.stack([points[labels == label].mean(0) for label in labels])
    between = means.T @ means / len(labels)
    within = (points - means).T @ (points - means) / len(labels)
    within += ridge * np.diag(matrix).mean() * np.eye(len(within))
    return np.trace(np.linalg.inv(within) @ between)


def modsffs(merit, pool, size, tolerance=1e-6):
    """Algorithm 1. Returns {n: (subset, merit)} and the moves, as (+1 or -1, candidate)."""
    best, moves, n = {0: ((), -np.inf)}, [], 0
    while n < min(size, len(pool)):
        subset = best[n][0]
        added = max((r for r in pool if r not in subset), key=lambda r: merit((*subset, r)))
        grown, n = tuple(sorted((*subset, added))), n + 1
        moves.append((1, added))
        if n not in best or merit(grown) > best[n][1]:
            best[n] = grown, merit(grown)
        while n > 1:
            rests = {r: tuple(s for s in best[n][0] if s != r) for r in best[n][0] if r != added}
            removed = max(rests, key=lambda r: merit(rests[r]))
            if merit(rests[removed]) <= best[n - 1][1] + tolerance * abs(best[n - 1][1]):
                break
            n -= 1
            best[n] = rests[removed], merit(rests[removed])
            moves.append((-1, removed))
    return {n: record for n, record in best.items() if n}, moves


def search(kernels, labels, size, pool=None, criterion=kernel_criterion, fixed=0.0):
    """(4.6) and (4.7): {n: the best subset of n kernels}."""
    pool = range(len(kernels)) if pool is None else pool
    best, _ = modsffs(lambda s: criterion(fixed + kernels[list(s)].sum(0), labels), pool, size)
    return {n: subset for n, (subset, _) in best.items()}


def coverage(size, chosen, window):
    covered = np.zeros(size, bool)
    for top, left in chosen:
        covered[top : top + window[0], left : left + window[1]] = True
    return covered


def next_pool(covered, window, stride=1, overlap=0.75):
    """Section 4.4.2: the indices of the windows that are searched at twice the resolution."""
    doubled = np.kron(covered, np.ones((2, 2)))[None]
    places = corners(doubled.shape[1:], window, stride)
    return [i for i, corner in enumerate(places) if cut(doubled, corner, window).mean() >= overlap]


def thesis(
    images,
    labels,
    probes,
    batches,
    *,
    climb,
    used,
    features,
    config,
    bandwidth,
    whole=(),
    cumulative=False,
):
    """Section 5.4. Returns each batch's corners, and the distances [probes, classes].

    The search goes through the levels `climb`, and the kernel takes `features` windows of each
    level in `used`, and the whole face of each in `whole`. `batches` lists each batch's classes.
    Twice sigma squared is `bandwidth` times the mean squared distance in the first level's
    windows. Kernels are averaged.
    """
    train, test = pyramids(images), pyramids(probes)
    sizes = {level: maps.shape[1:] for level, maps in train.items()}
    windows = dict(enumerate(TABLE_5_1[config], 1))
    first = (sizes[climb[0]], windows[climb[0]])
    spread = np.mean([mean_distance(train[climb[0]], c, first[1]) for c in corners(*first)])
    sigma = np.sqrt(bandwidth * spread / 2)

    def summed(terms, source, own):
        # (4.5) for a window. The thesis gives the whole face no correction: it gets the same
        # ratio of areas.
        return sum(
            kernel(source[d], train[d][own], c, w, sigma, np.prod(first[1]) / np.prod(w))
            for d, c, w in terms
        )

    chosen, distances = [], np.empty((len(probes), labels.max() + 1))
    for people in batches:
        own, terms, covered = np.isin(labels, people), [], None
        for level in climb:
            window, places = windows[level], corners(sizes[level], windows[level])
            xi = correction(sizes[level], window, *first)
            subsets = search(
                all_kernels(train[level][own], window, sigma, correction=xi),
                labels[own],
                14,
                pool=None if covered is None else next_pool(covered, window),
                fixed=summed(terms, train, own)[own] if cumulative and terms else 0.0,
            )
            covered = coverage(sizes[level], [places[i] for i in subsets[max(subsets)]], window)
            if level in used:
                terms += [(level, places[i], window) for i in subsets[features]]
        terms += [(level, (0, 0), sizes[level]) for level in whole]
        matrix, rows = summed(terms, train, own)[own], summed(terms, test, own)
        points, projected = (
            gda(matrix / len(terms), labels[own], k / len(terms)) for k in (matrix, rows)
        )
        for person in people:
            distances[:, person] = cdist(projected, points[labels[own] == person]).min(1)
        chosen.append([corner for _, corner, _ in terms])
    return np.array(chosen), distances
