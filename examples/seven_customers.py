"""Running means by hand and by the library: seven customers rate two products."""

import numpy as np

import kmeans_fast

ratings = np.array([(2, 2), (3, 4), (6, 8), (7, 10), (10, 14), (9, 10), (7, 9)], float)


def show(step: kmeans_fast.Step) -> None:
    print(f"Pass {step.n_iter}: {step.n_moved} moved, centers {step.centers.round(3).tolist()}")


# Customers 1 and 5 found the clusters. Customer 3 first joins 1, and changes sides in pass 2.
result = kmeans_fast.kmeans(ratings, 2, init=[0, 4], algorithm="macqueen", callback=show)
print(f"Labels {result.labels.tolist()}, inertia {result.inertia:.1f}")
