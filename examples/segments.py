"""Find the segments in a table of categories: python segments.py [TABLE.csv] [N_SEGMENTS]

Without a file, the table is a made-up survey with three kinds of traveler. Needs pandas.
"""

import sys

import numpy as np
import pandas as pd

import kmeans_fast


def survey(n_rows: int = 3000) -> pd.DataFrame:
    typical = {
        "transport": ["train", "car", "plane"],
        "lodging": ["hostel", "campsite", "hotel"],
        "company": ["friends", "family", "alone"],
        "season": ["spring", "summer", "winter"],
        "booking": ["phone", None, "agency"],
    }
    rng = np.random.default_rng(0)
    kinds = rng.choice(3, n_rows, p=[0.5, 0.3, 0.2])
    answers = np.where(rng.random((5, n_rows)) < 0.7, kinds, rng.integers(3, size=(5, n_rows)))
    return pd.DataFrame(
        {
            name: np.array(options)[row]
            for (name, options), row in zip(typical.items(), answers, strict=True)
        }
    )


def main(path: str | None = None, n_segments: str = "3") -> None:
    table = pd.read_csv(path) if path else survey()
    model = kmeans_fast.KModes(int(n_segments), random_state=0).fit(table)
    segments = pd.DataFrame(model.cluster_centers_, columns=table.columns)
    print(segments.assign(rows=np.bincount(model.labels_)).to_string())
    print(
        f"A row differs from its segment in {model.inertia_ / len(table):.2f} columns on average."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
