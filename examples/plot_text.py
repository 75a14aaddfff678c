"""
Sort texts by subject
=====================

A linear SVM reads the description of a function and says which part of SciPy it belongs to.

The data are real: they are the opening paragraphs of the installed SciPy's docstrings, so the
figures vary a little with its release.
"""

import inspect

import matplotlib.pyplot as plt
import scipy
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import lt

subject_of = {}  # keyed by the text, so that a repeated text counts once
for subject in ["linalg", "ndimage", "optimize", "signal", "special", "stats"]:
    for _, function in inspect.getmembers(getattr(scipy, subject), callable):
        if text := inspect.getdoc(function):
            subject_of[text.split("\n---")[0]] = subject

texts, test_texts, subjects, test_subjects = train_test_split(
    list(subject_of), list(subject_of.values()), random_state=0
)

# %%
# ``lt.LinearSVC`` takes the sparse rows as they are, and stores one weight for each word and class.

model = make_pipeline(TfidfVectorizer(sublinear_tf=True, stop_words="english"), lt.LinearSVC())
model.fit(texts, subjects)
print(f"Accuracy on {len(test_texts)} new texts: {model.score(test_texts, test_subjects):.0%}")

words = model[0].get_feature_names_out()
for subject, weights in zip(model.classes_, model[-1].coef_, strict=True):
    print(f"{subject:>8}: {', '.join(words[weights.argsort()[::-1][:5]])}")

# %%
# The words above are those with the largest weights. The table shows which subjects get confused.

ax = plt.subplots(figsize=(6.4, 5.2), layout="constrained")[1]
ConfusionMatrixDisplay.from_estimator(
    model, test_texts, test_subjects, cmap="Blues", colorbar=False, ax=ax
)
plt.show()
