"""Find the topics in a set of documents: python topics.py [FOLDER_OF_TXT_FILES] [N_TOPICS]

Without a folder, the documents are the docstrings of some of Python's standard modules.
"""

import importlib
import inspect
import sys
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

import kmeans_fast

MODULES = "calendar cmath decimal gzip imaplib logging math os.path socket statistics tarfile"


def docstrings() -> list[str]:
    members = []
    for name in MODULES.split():
        for _, member in inspect.getmembers(importlib.import_module(name), callable):
            members += [member, *(vars(member).values() if inspect.isclass(member) else [])]
    return sorted({inspect.getdoc(member) or "" for member in members if callable(member)})


def main(folder: str | None = None, n_topics: str = "10") -> None:
    documents = docstrings()
    if folder:
        documents = [
            path.read_text(errors="replace") for path in sorted(Path(folder).glob("*.txt"))
        ]
    vectorizer = TfidfVectorizer(stop_words="english", min_df=2, dtype=np.float32)
    X = vectorizer.fit_transform(documents)  # sparse, and used as it is
    result = kmeans_fast.kmeans(X, int(n_topics), metric="cosine", n_init=5, random_state=0)
    words = vectorizer.get_feature_names_out()
    for size, center in zip(result.sizes, result.centers, strict=True):
        print(f"{size:4} documents:", ", ".join(words[center.argsort()[:-7:-1]]))


if __name__ == "__main__":
    main(*sys.argv[1:])
