"""What near rows say of the data, without any label."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from doe_ml.models.weak_labels.examples import Rows

# Asking of every row would take time that grows as their square, to refine a mere average.
MAX_QUERIES = 2048


def typical_spacing(rows: Rows, neighbour: int = 10) -> float:
    """The median distance to that neighbour, among distinct rows: repeats would make it zero."""
    distinct = np.array(list({row.tobytes(): row for row in rows}.values()))
    search = NearestNeighbors(n_neighbors=min(neighbour + 1, len(distinct))).fit(distinct)
    return float(np.median(search.kneighbors(_some(distinct))[0][:, -1]))


def neighbour_differences(rows: Rows, neighbours: int = 5) -> Rows:
    """Subtract from each row its nearest neighbours, one difference a row."""
    search = NearestNeighbors(n_neighbors=min(neighbours + 1, len(rows))).fit(rows)
    nearest = search.kneighbors(_some(rows), return_distance=False)[:, 1:]
    return np.asarray(_some(rows)[:, None] - rows[nearest]).reshape(-1, rows.shape[1])


def median_distance(rows: Rows, to: Rows) -> float:
    """Find the median distance from `rows` to the nearest row of `to`."""
    return float(np.median(NearestNeighbors(n_neighbors=1).fit(to).kneighbors(_some(rows))[0]))


def _some(rows: Rows) -> Rows:
    return rows[:: -(-len(rows) // MAX_QUERIES)]
