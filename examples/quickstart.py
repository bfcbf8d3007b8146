"""Reduce a photograph to 16 colors, and race scikit-learn doing the same.

python examples/quickstart.py [IMAGE] [--output quickstart.png]
"""

import argparse
import time

import numpy as np
from PIL import Image, ImageOps
from sklearn import cluster
from sklearn.datasets import load_sample_image

import kmeans_fast

N_COLORS = 16


def read_image(path: str | None) -> np.ndarray:
    if path is None:
        return load_sample_image("china.jpg")
    image = ImageOps.exif_transpose(Image.open(path))
    if image.mode.startswith("I;16"):  # which Pillow would clip to 8 bits rather than scale
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.asarray(image.convert("RGB"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("image", nargs="?", help="by default, one that ships with scikit-learn")
    parser.add_argument("--output", default="quickstart.png")
    args = parser.parse_args()
    try:
        image = read_image(args.image)
    except OSError as error:
        parser.error(str(error))
    pixels = image.reshape(-1, 3)
    n_colors = min(N_COLORS, len(pixels))

    print(f"{len(pixels):,} pixels, {n_colors} colors")
    for name, library in (("scikit-learn", cluster), ("kmeans_fast", kmeans_fast)):
        model = library.KMeans(n_colors, random_state=0)
        began = time.perf_counter()
        model.fit(pixels)
        elapsed = time.perf_counter() - began
        print(f"{name:>12}: {1000 * elapsed:6.1f} ms, inertia {model.inertia_:.5g}")

    palette = model.cluster_centers_.round().astype(np.uint8)
    Image.fromarray(palette[model.labels_].reshape(image.shape)).save(args.output)
    print(f"Saved {args.output}")


if __name__ == "__main__":
    main()
